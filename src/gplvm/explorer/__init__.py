"""The explorer: one self-contained page on which a fitted model decodes whatever point the reader drags a probe to."""

from gplvm.explorer.page import Report
from gplvm.explorer.table import explore as explore

__all__ = ["Report"]

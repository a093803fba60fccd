"""What a map shows, and how far to trust it. The commands, the plots and the page all take their figures from here."""

from gplvm.assessment.result import Assessment
from gplvm.assessment.whole import assess as assess

__all__ = ["Assessment"]

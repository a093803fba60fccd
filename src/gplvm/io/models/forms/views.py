"""The saved form of `MultiViewGPLVM`: V views of F fields (the user's columns), with a mapping for each view.

A view's columns and posterior have the same fields as those in `maps`. They are separate records, with lower-case axes,
because the number of columns differs from view to view.
"""

from gplvm.core.likelihoods import LIKELIHOODS
from gplvm.data.scaling import Columns
from gplvm.io.models.forms import map_parts, tables
from gplvm.io.models.schema import Entries, Entry, Record, SavedForm
from gplvm.models.multiview import MultiViewGPLVM
from gplvm.residuals.maps.views import ViewsMap
from gplvm.residuals.views.fitted import FittedViews
from gplvm.residuals.views.view import View

VIEW = Record(
    "View",
    View,
    [
        Entry("name"),
        Entry("places", "<F c"),
        Entry("coding"),
        Entry("columns"),
    ],
)
VIEW_COLUMNS = Record(
    "ViewColumns",
    Columns,
    [
        Entry("mean", "c"),
        Entry("scale", ">0 c"),
        Entry("varying", "bool c"),
        Entry("unit", ">0"),
    ],
)
VIEW_POSTERIOR = Record(
    "ViewPosterior",
    map_parts.FlatPosterior,
    [
        Entry("kernel"),
        Entry("lengthscales", ">0 Q"),
        Entry("signal", "float"),
        Entry("noise", ">0 d"),
        Entry("centres", "M Q"),
        Entry("weights", "M d"),
        Entry("basis", "G M rank"),
        Entry("shrinkage", "d rank"),
        Entry("group", "<G d"),
    ],
)

_ATTRIBUTES = [
    *tables.MIXED_ATTRIBUTES,
    Entry("relevance_", "Q"),
    Entry("views_"),
]
_ENTRIES = [
    Entry("_fields"),
    Entry("_views"),
    Entry("_posteriors"),
    Entry("_shares", "V Q"),
    Entry("_prior_var", ">0 Q"),
    Entry("_anchors", "n Q"),
    Entry("_anchor_var", ">0 n Q"),
    Entry("_rows", "any n F"),
    Entry("_from_array"),
]


def _to_entries(model: MultiViewGPLVM) -> Entries:
    fitted = model.map_.fitted
    return {
        "_fields": fitted.fields,
        "_views": fitted.views,
        "_posteriors": tuple(map_parts.FlatPosterior.from_posterior(posterior) for posterior in fitted.posteriors),
        "_shares": model.map_.shares,
        "_prior_var": fitted.prior_var,
        "_anchors": fitted.anchors,
        "_anchor_var": fitted.anchor_var,
        "_rows": fitted.rows,
        "_from_array": model.map_.from_array,
    }


def _from_entries(model: MultiViewGPLVM, entries: Entries) -> None:
    for view, posterior in zip(entries["_views"], entries["_posteriors"], strict=True):
        if view.columns.varying.sum() != len(posterior.noise):
            raise ValueError("its parts disagree on the number of columns")
    fitted = FittedViews(
        fields=entries["_fields"],
        views=entries["_views"],
        posteriors=tuple(posterior.to_posterior(LIKELIHOODS["gaussian"]) for posterior in entries["_posteriors"]),
        prior_var=entries["_prior_var"],
        anchors=entries["_anchors"],
        anchor_var=entries["_anchor_var"],
        rows=entries["_rows"],
    )
    model.map_ = ViewsMap(
        fitted=fitted,
        shares=entries["_shares"],
        set_aside=tuple(model.set_aside_),
        from_array=entries["_from_array"],
    )
    model.view_relevance_ = fitted.share_table(entries["_shares"])


FORM = SavedForm(
    MultiViewGPLVM,
    attributes=_ATTRIBUTES,
    records=[*tables.COLUMN_RECORDS, map_parts.KERNEL, VIEW, VIEW_COLUMNS, VIEW_POSTERIOR],
    entries=_ENTRIES,
    to_entries=_to_entries,
    from_entries=_from_entries,
)

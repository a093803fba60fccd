"""The saved form of `TableGPLVM`: a Gaussian process map of the coded columns, and the residual model around it.

The axes are those of `maps`, and also F fields (the user's columns, before coding), W stacked distributions, and L
quantile levels.
"""

import pandas as pd

from gplvm.io.models.forms import map_parts, maps, subjects
from gplvm.io.models.schema import Entries, Entry, Record, SavedForm
from gplvm.maps.reference import Reference
from gplvm.models.table import TableGPLVM
from gplvm.residuals.columns.coding import ClassCoder, Coding, NumericCoder
from gplvm.residuals.columns.fields import Field, plain_value
from gplvm.residuals.columns.identifiers import Subjects
from gplvm.residuals.columns.warps import Warp
from gplvm.residuals.diagnostics import HeldOutChecks
from gplvm.residuals.distributions.factors import FactorModel, LowRankStudentT
from gplvm.residuals.distributions.kernel_ridge import KernelRidgeCorrection
from gplvm.residuals.distributions.members import width_of
from gplvm.residuals.distributions.mixture import StudentTMixture
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.maps.subjects import SubjectMap
from gplvm.residuals.maps.table import TableMap
from gplvm.residuals.rules.nesting import NestingRule
from gplvm.residuals.rules.orderings import OrderingRule
from gplvm.residuals.rules.rulebook import Rules
from gplvm.residuals.rules.sums import SumRule
from gplvm.residuals.screening import OutlierScreen
from gplvm.residuals.stacking import ClassStacker, NumericStacker, Stacker
from gplvm.residuals.subjects.fit import SubjectModel
from gplvm.residuals.subjects.members import N_MEMBERS, Context

# Columns, and how they are coded as numbers

FIELD = Record(
    "Field",
    Field,
    [
        Entry("name"),
        Entry("place", "int"),
        Entry("kind"),
        Entry("dtype"),
        Entry("labels", "text label"),
        Entry("stated"),
    ],
)
WARP = Record(
    "Warp",
    Warp,
    [
        Entry("knots", "knot"),
        Entry("heights", "knot"),
    ],
)
QUANTITY = Record(
    "Quantity",
    NumericCoder,
    [
        Entry("warp"),
        Entry("steps", "step", attribute="levels"),
        Entry("whole"),
        Entry("bounds", "2"),
        Entry("quantiles", "level"),
        Entry("floor", ">0"),
    ],
)
CLASSES = Record(
    "Classes",
    ClassCoder,
    [
        Entry("shares", ">0 k"),
        Entry("slots", "<k k"),
    ],
)
CODING = Record(
    "Coding",
    Coding,
    [
        Entry("coders"),
    ],
)
SUBJECTS = Record(
    "Subjects",
    Subjects,
    [
        Entry("name"),
        Entry("place", "int"),
        Entry("traits", "<F trait"),
    ],
)
COLUMN_RECORDS = [FIELD, WARP, QUANTITY, CLASSES, CODING]

# Distributions of the coded rows, and how their predictions are stacked

MIXTURE = Record(
    "Mixture",
    StudentTMixture,
    [
        Entry("centres", "k d"),
        Entry("scale", "d d"),
    ],
)
TABLE_FACTORS = Record(
    "TableFactors",
    LowRankStudentT,
    [
        Entry("centre", "d"),
        Entry("loadings", "d r"),
        Entry("noise", ">0 d"),
    ],
)
FACTOR_MODEL = Record(
    "FactorModel",
    FactorModel,
    [
        Entry("rows", "k d"),
        Entry("folds", "int k"),
        Entry("noise", ">0 d"),
        Entry("variances", ">0 r"),
        Entry("curvature", attribute="correction"),
    ],
)
CURVATURE = Record(
    "Curvature",
    KernelRidgeCorrection,
    [
        Entry("width", ">0"),
        Entry("penalty", ">0"),
        Entry("weight", "float"),
    ],
)
BLEND = Record(
    "Blend",
    NumericStacker,
    [
        Entry("weights", "w"),
        Entry("misses", "L", attribute="residual_quantiles"),
    ],
)
VOTE = Record(
    "Vote",
    ClassStacker,
    [
        Entry("weights", "w"),
    ],
)
_DISTRIBUTION_RECORDS = [MIXTURE, TABLE_FACTORS, FACTOR_MODEL, CURVATURE, BLEND, VOTE]

# Rules

NESTING = Record(
    "Nesting",
    NestingRule,
    [
        Entry("child", "<F"),
        Entry("parent", "<F"),
        Entry("keys", "k"),
        Entry("values", "k"),
    ],
)
SUM = Record(
    "Sum",
    SumRule,
    [
        Entry("columns", "<F term"),
        Entry("signs", "term"),
        Entry("constant", "float"),
        Entry("error", "float"),
    ],
)
ORDERING = Record(
    "Ordering",
    OrderingRule,
    [
        Entry("lower", "<F"),
        Entry("upper", "<F"),
        Entry("margin", "float"),
    ],
)
RULES = Record(
    "Rules",
    Rules,
    [
        Entry("steps", "F"),
        Entry("nestings"),
        Entry("sums"),
        Entry("orderings"),
    ],
)
_RULE_RECORDS = [NESTING, SUM, ORDERING, RULES]

# The whole

SCREEN = Record(
    "Screen",
    OutlierScreen,
    [
        Entry("columns", "int d"),
        Entry("warps"),
        Entry("mixture", attribute="model"),
        Entry("limits", "d", attribute="thresholds"),
        Entry("fences", "2 d"),
    ],
)
REFERENCE = Record(
    "Reference",
    Reference,
    [
        Entry("scores", "reference"),
        Entry("typical", ">0"),
        Entry("digest", "int"),
    ],
)
CHECKS = Record(
    "Checks",
    HeldOutChecks,
    [
        Entry("reference"),
        Entry("columns", "any field 2"),
    ],
)
TABLE = Record(
    "Table",
    FittedTable,
    [
        Entry("fields"),
        Entry("screen"),
        Entry("coding"),
        Entry("mixtures", attribute="members"),
        Entry("shares", ">0 W", attribute="mixing_weights"),
        Entry("blends", attribute="stackers"),
        Entry("digests", "int k"),
        Entry("emphasis", ">0 C", attribute="column_weights"),
        Entry("penalty", "2", attribute="remoteness_penalty"),
        Entry("checks"),
        Entry("rules", optional=True),
        Entry("subjects", optional=True),
        Entry("centre_subjects", "int k", optional=True),
    ],
)

MIXED_ATTRIBUTES = [
    *maps.OPTIMISER_ATTRIBUTES,
    *maps.EMBEDDING_ATTRIBUTES,
    Entry("n_features_in_"),
    Entry("feature_names_in_", "text name", optional=True),
    Entry("kinds_"),
    Entry("set_aside_"),
    Entry("elbo_", "float"),
]
_ATTRIBUTES = [
    *MIXED_ATTRIBUTES,
    Entry("relevance_", "tried"),
    Entry("method_"),
    Entry("n_active_"),
    Entry("noise_variance_", "float"),
]
_ENTRIES = [
    *maps.GAUSSIAN_PROCESS_ENTRIES,
    Entry("_table"),
    Entry("_suspects"),
    Entry("_from_array"),
    Entry("_table_by_row", optional=True),  # of a series without a time column
    Entry("_time", optional=True),
    Entry("_subject_model", optional=True),
    Entry("_schedules", optional=True),  # of a model with a group column
]


def _to_entries(model: TableGPLVM) -> Entries:
    suspects = [[plain_value(part) for part in cell] for cell in model.suspect_cells_.itertuples(index=False)]
    return maps.gaussian_process_entries(model.map_.coded_map) | {
        "_table": model.map_.table,
        "_suspects": suspects,
        "_from_array": model.map_.from_array,
        "_table_by_row": model.map_.by_row,
        "_time": model.map_.time,
        "_subject_model": model.map_.subject_model,
        "_schedules": model.map_.schedules,
    }


def _from_entries(model: TableGPLVM, entries: Entries) -> None:
    _check_sizes(entries["_table"], entries["_subject_model"])
    if entries["_table_by_row"] is not None:
        _check_sizes(entries["_table_by_row"], None)
    kind = TableMap if entries["_schedules"] is None else SubjectMap
    model.map_ = kind(
        coded_map=maps.bayesian_map(entries, model.method_),
        by_row=entries["_table_by_row"],
        time=entries["_time"],
        subject_model=entries["_subject_model"],
        schedules=entries["_schedules"],
        table=entries["_table"],
        set_aside=tuple(model.set_aside_),
        from_array=entries["_from_array"],
    )
    model.suspect_cells_ = pd.DataFrame(entries["_suspects"], columns=["row", "column", "value"])


def _check_sizes(table: FittedTable, subject_model: SubjectModel | None) -> None:
    """Check the sizes that shapes cannot relate: those of tuples, and of arrays in different records."""
    if not len(table.fields) == len(table.coding.coders) == len(table.stackers):
        raise ValueError("its parts disagree on the number of columns")
    coded_widths = {len(table.coding.field_of_column), len(table.column_weights), *map(width_of, table.members)}
    if len(coded_widths) > 1:
        raise ValueError("its parts disagree on the number of coded columns")
    _check_stackers(table.stackers, len(table.members))
    if subject_model is None:
        return
    if len(subject_model.process.floors) != table.coding.width:
        raise ValueError("its parts disagree on the number of coded columns")
    if [len(stackers) for stackers in subject_model.stackers] != [len(table.fields)] * len(Context):
        raise ValueError("its parts disagree on the number of columns")
    for stackers in subject_model.stackers:
        _check_stackers(stackers, N_MEMBERS)


def _check_stackers(stackers: tuple[Stacker, ...], n_members: int) -> None:
    for stacker in stackers:
        weights_per_member = 2 if isinstance(stacker, ClassStacker) else 1
        if len(stacker.weights) != weights_per_member * n_members:
            raise ValueError("its parts disagree on the number of distributions")


FORM = SavedForm(
    TableGPLVM,
    attributes=_ATTRIBUTES,
    records=[
        *map_parts.GAUSSIAN_PROCESS_RECORDS,
        *COLUMN_RECORDS,
        *_DISTRIBUTION_RECORDS,
        *_RULE_RECORDS,
        *subjects.RECORDS,
        SUBJECTS,
        SCREEN,
        REFERENCE,
        CHECKS,
        TABLE,
    ],
    entries=_ENTRIES,
    to_entries=_to_entries,
    from_entries=_from_entries,
)

"""The records of what a `TableGPLVM` knows of repeated measures.

The axes are CODED columns, and COMPONENT kernels over time.
"""

from gplvm.io.models.schema import Entry, Record
from gplvm.residuals.columns.times import TimeColumn
from gplvm.residuals.subjects.fit import SubjectModel
from gplvm.residuals.subjects.process import ColumnBlock, SubjectProcess
from gplvm.residuals.subjects.trend import Curve, Trend
from gplvm.residuals.subjects.visits import TimeAxis
from gplvm.residuals.synthetic.schedules import Schedules

TIME_COLUMN = Record(
    "TimeColumn",
    TimeColumn,
    [
        Entry("name"),
        Entry("place", "int"),
        Entry("kind"),
        Entry("dtype"),
        Entry("date_format"),
    ],
)
TIME_AXIS = Record(
    "TimeAxis",
    TimeAxis,
    [
        Entry("first", "float"),
        Entry("step", ">0"),
        Entry("span", ">0"),
        Entry("staggered", "bool"),
    ],
)
CURVE = Record(
    "TrendCurve",
    Curve,
    [
        Entry("knots", "knot"),
        Entry("means", "knot CODED"),
        Entry("variances", "knot CODED"),
    ],
)
TREND = Record(
    "SharedTrend",
    Trend,
    [
        Entry("level", "CODED"),
        Entry("curves"),
    ],
)
COLUMN_BLOCK = Record(
    "ColumnBlock",
    ColumnBlock,
    [
        Entry("columns", "<CODED c"),
        Entry("matrices", "COMPONENT c c"),
    ],
)
PROCESS = Record(
    "SubjectProcess",
    SubjectProcess,
    [
        Entry("axis", optional=True),
        Entry("trend"),
        Entry("blocks"),
        Entry("column_variances", "CODED COMPONENT"),
        Entry("floors", ">0 CODED"),
        Entry("is_trait", "bool CODED"),
    ],
)
SUBJECT_MODEL = Record(
    "SubjectModel",
    SubjectModel,
    [
        Entry("process"),
        Entry("stackers"),
    ],
)
SCHEDULES = Record(
    "Schedules",
    Schedules,
    [
        Entry("sizes", "int subject"),
        Entry("times", "visit"),
        Entry("id_prefix"),
        Entry("first_id", "int"),
    ],
)
RECORDS = [TIME_COLUMN, TIME_AXIS, CURVE, TREND, COLUMN_BLOCK, PROCESS, SUBJECT_MODEL, SCHEDULES]

"""The names in the model file of a `ProcessModel`, which has S states and P products. See `gplvm.io.models.schema`."""

from gplvm.io.models.schema import Entry, Record, SavedForm
from gplvm.transfer.process.baseline import DirectRegression
from gplvm.transfer.process.model import ProcessModel
from gplvm.transfer.process.rollout import Integrator
from gplvm.transfer.process.runs import ColumnRoles

ROLES = Record(
    "Roles",
    ColumnRoles,
    [
        Entry("states"),
        Entry("feeds"),
        Entry("settings"),
        Entry("time"),
        Entry("run"),
        Entry("product"),
    ],
)
INTEGRATOR = Record(
    "Integrator",
    Integrator,
    [
        Entry("nodes", "stage"),
        Entry("weights", "stage"),
        Entry("longest_step", ">0"),
    ],
)
BASELINE = Record(
    "DirectRegression",
    DirectRegression,
    [
        Entry("inputs", "row input"),
        Entry("products", "text row"),
        Entry("values", "any row S"),
        Entry("lengthscales", ">0 S lengthscale"),
        Entry("noise_ratios", ">0 S"),
    ],
)

FORM = SavedForm(
    ProcessModel,
    attributes=[
        Entry("models_"),
        Entry("drivers_"),
        Entry("products_", "text P"),
        Entry("relative_noise_", "S"),
        Entry("band_factors_", ">0 S"),
        Entry("_roles", attribute="roles_"),
        Entry("_drivers", "int S"),
        Entry("_floors", "any S"),
        Entry("_spacing", ">0"),
        Entry("_seed"),
        Entry("_least_noise", "S", attribute="_min_noise_std"),
        Entry("_half_saturation", "S"),
        Entry("_feed_timings", "int S"),
        Entry("_integrator"),
        Entry("_baseline", optional=True),
        Entry("_baseline_weights", "S"),
        Entry("_rmse", "any S"),
        Entry("_baseline_rmse", "any S"),
    ],
    records=[ROLES, INTEGRATOR, BASELINE],
)

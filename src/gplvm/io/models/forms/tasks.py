"""The saved form of `LVMOGP`.

The axes are K inputs, Q latent dimensions, P tasks, and V particles, which are weighted hypotheses about a task. A task
in the fit has one particle, and a task that was added afterwards has several.
"""

from dataclasses import replace

from gplvm.data.inputs import InputCoding
from gplvm.io.models.forms import maps
from gplvm.io.models.schema import Entries, Entry, Record, SavedForm
from gplvm.maps.frozen import read_only
from gplvm.models.multioutput import LVMOGP
from gplvm.multitask.descriptors import Descriptors
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.kernel import TaskKernel, TaskParameters
from gplvm.multitask.posterior import TaskPosterior
from gplvm.multitask.prior import TaskDeviation, TaskPrior
from gplvm.multitask.rows import TaskRows

TASK_POSTERIOR = Record(
    "Knowledge",
    TaskPosterior,
    [
        Entry("prior"),
        Entry("centre", "V"),
        Entry("unit", ">0 V"),
        Entry("owner", "<P V", attribute="particle_task"),
        Entry("weight", "V", attribute="particle_weight"),
        Entry("rows"),
        Entry("later", attribute="adapted_rows"),
        Entry("on_grid"),
    ],
)
ROWS = Record(
    "Rows",
    TaskRows,
    [
        Entry("inputs", "n K"),
        Entry("task", "<P n"),
        Entry("values", "n"),
        Entry("errors", "n", attribute="error_var"),
        Entry("chain", "n 3"),
    ],
)
TASK_PRIOR = Record(
    "TaskPrior",
    TaskPrior,
    [
        Entry("kernel"),
        Entry("p", attribute="parameters"),
        Entry("levels", "V", attribute="bias_variances"),
        Entry("freedom", attribute="deviation", optional=True),
    ],
)
TASK_KERNEL = Record(
    "TaskKernel",
    TaskKernel,
    [
        Entry("inputs"),
        Entry("latent"),
        Entry("separable"),
        Entry("wandering", attribute="task_specific"),
    ],
)
TASK_PARAMETERS = Record(
    "TaskParameters",
    TaskParameters,
    [
        Entry("mean", "V Q", attribute="latent_mean"),
        Entry("var", "V Q", attribute="latent_var"),
        Entry("lengthscales", ">0 K"),
        Entry("tilts", "K", attribute="amplitude_slopes"),
        Entry("shares", "profile", attribute="profile_weights"),
        Entry("latent_lengthscales", ">0 Q"),
        Entry("signal", "float", attribute="rbf_variance"),
        Entry("slopes", "Q", attribute="linear_variances"),
        Entry("offset", "float", attribute="bias_variance"),
        Entry("common", "float", attribute="shared_bias_variance"),
        Entry("wander", "float", attribute="specific_variance"),
        Entry("noise", "float"),
        Entry("task_noise", "V"),
        Entry("scales", "0"),
        Entry("error_factor", "float"),
        Entry("fills", "0", attribute="missing_values"),
    ],
)
TASK_DEVIATION = Record(
    "Freedom",
    TaskDeviation,
    [
        Entry("gain", "V"),
        Entry("signal", "V", attribute="variance"),
        Entry("lengthscales", ">0 V K"),
        Entry("shares", ">0 V profile", attribute="profile_weights"),
    ],
)
DESCRIPTORS = Record(
    "Descriptors",
    Descriptors,
    [
        Entry("names", "text name"),
        Entry("traits", "name trait", attribute="features"),
    ],
)

_ATTRIBUTES = [
    *maps.OPTIMISER_ATTRIBUTES,
    Entry("n_features_in_"),
    Entry("tasks_", "text P"),
    Entry("inputs_", "text K"),
    Entry("task_embedding_", "P Q"),
    Entry("task_embedding_std_", "P Q"),
    Entry("noise_std_", "P"),
    Entry("lengthscales_", "K"),
]
_ENTRIES = [
    Entry("_known"),
    Entry("_own_units", "bool fitted"),
    Entry("_flat"),
    Entry("_input_mean", "K"),
    Entry("_input_std", ">0 K"),
    Entry("_described", optional=True),
    # These are for categorical inputs. The last three are parameters of the kernel.
    Entry("_classes", optional=True),
    Entry("_places", "place width", optional=True),
    Entry("_distinct", ">0 K", optional=True),
    Entry("_effects", ">0 K", optional=True),
]


def _to_entries(model: LVMOGP) -> Entries:
    fitted = model.map_
    entries: Entries = {
        "_known": fitted.posterior,
        "_own_units": fitted.separate_units,
        "_flat": fitted.flat_output,
        "_input_mean": fitted.inputs.mean,
        "_input_std": fitted.inputs.std,
        "_described": fitted.task_descriptors,
    }
    if fitted.inputs.classes:
        parameters = fitted.posterior.prior.parameters
        entries["_classes"] = fitted.inputs.classes
        entries["_places"] = parameters.class_positions
        entries["_distinct"] = parameters.class_distance
        entries["_effects"] = parameters.main_effects
    return entries


def _from_entries(model: LVMOGP, entries: Entries) -> None:
    inputs = InputCoding(
        names=model.inputs_,
        task_column=model.task_column,
        mean=entries["_input_mean"],
        std=entries["_input_std"],
        classes=entries["_classes"] or (),
    )
    posterior = entries["_known"]
    if inputs.classes:
        posterior = posterior._replace(prior=_with_categories(posterior.prior, inputs, entries))
    fitted = TaskMap(
        posterior=posterior,
        inputs=inputs,
        tasks=model.tasks_,
        separate_units=entries["_own_units"].astype(bool),
        standardize=model.standardize,
        flat_output=entries["_flat"],
        task_descriptors=entries["_described"],
    )
    model.map_ = read_only(fitted)


def _with_categories(prior: TaskPrior, inputs: InputCoding, entries: Entries) -> TaskPrior:
    """The prior, with the parts of its kernel that are for categorical inputs."""
    if len(inputs.classes) != len(inputs.names) or sum(inputs.class_counts) != len(entries["_places"]):
        raise ValueError("its parts disagree on the number of classes")
    if entries["_distinct"] is None:
        raise ValueError("the distances between classes are missing")
    parameters = prior.parameters._replace(
        class_positions=entries["_places"],
        class_distance=entries["_distinct"],
        main_effects=entries["_effects"],
    )
    return prior._replace(kernel=replace(prior.kernel, class_counts=inputs.class_counts), parameters=parameters)


FORM = SavedForm(
    LVMOGP,
    attributes=_ATTRIBUTES,
    records=[TASK_POSTERIOR, ROWS, TASK_PRIOR, TASK_KERNEL, TASK_PARAMETERS, TASK_DEVIATION, DESCRIPTORS],
    entries=_ENTRIES,
    to_entries=_to_entries,
    from_entries=_from_entries,
)

"""The kernel of the multi-output model: one over the inputs, times one over the tasks' uncertain latent positions.

    cov(f(x, p), f(x', p')) = k_input(x, x') E k_latent(h_p, h_p') + constants

The expectation is under q(h_p) = N(latent_mean[p], diag(latent_var[p])), as in Girard et al. (2003).
Every function works on NumPy's arrays and on JAX's. Shapes: P tasks, Q latent dimensions, K inputs and C classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from gplvm.core.arrays import Array, namespace
from gplvm.core.kernels import FAMILIES
from gplvm.core.kernels.matern import exponential
from gplvm.core.kernels.radial import Radial, squared_distances
from gplvm.data.measurements import ErrorChain

# A profile is a kernel as a function of the squared distance. "auto" learns a sum of three, from smooth to rough.
_PROFILES: dict[str, list[Callable[[Array], Array]]] = {
    name: [family.profile] for name, family in FAMILIES.items() if isinstance(family, Radial)
}
_PROFILES["auto"] = [*_PROFILES["rbf"], *_PROFILES["matern32"], exponential]
INPUT_KERNELS = tuple(_PROFILES)
LATENT_KERNELS = ("auto", "rbf", "linear")

CLASS_DISTANCE = 2.0  # by default two classes are as far apart, squared, as two draws of a standardised quantity
N_CLASS_DIMS = 2  # the learnt dimensions of a class's position; any descriptors follow them
MAIN_EFFECT_WIDTH = 3.0  # the squared distance over which the main effect of an input changes
_SOFTENING = 1e-9  # added to squared distances, so that their root neither magnifies rounding nor loses its gradient


@jax.tree_util.register_static
@dataclass(frozen=True)
class TaskKernel:
    """The structure of the kernel, which is fixed during a fit.

    Attributes
    ----------
    inputs, latent : str
        The names of the two kernels. The latent "auto" is an RBF plus a linear kernel, which lets tasks be opposed.
    separable : bool
        Whether the tasks' biases are a constant in the input kernel, so that a grid has a Kronecker covariance.
    task_specific : bool
        Whether each task adds an independent rough process. Series often share slow changes but not quick ones.
    class_counts : tuple of int
        Empty, or the number of each input's classes, with zero for a numeric input. A categorical input holds the
        number of its class. A campaign always gives counts, for the main effects and priors that come with them.
    """

    inputs: str
    latent: str
    separable: bool = False
    task_specific: bool = False
    class_counts: tuple[int, ...] = ()

    @property
    def n_profiles(self) -> int:
        return len(_PROFILES[self.inputs])

    @property
    def has_latent_rbf(self) -> bool:
        return self.latent != "linear"

    @property
    def has_latent_linear(self) -> bool:
        return self.latent != "rbf"

    def counts_for(self, n_inputs: int) -> tuple[int, ...]:
        """The number of each input's classes, even if no input has any."""
        return self.class_counts or (0,) * n_inputs


class TaskParameters(NamedTuple):
    """Everything that a multi-output fit learns. All but the `UNCONSTRAINED` fields are positive."""

    latent_mean: Array  # (P, Q)
    latent_var: Array  # (P, Q)
    lengthscales: Array  # (K,)
    amplitude_slopes: Array  # (K,), how the log of the amplitude changes along each input
    profile_weights: Array  # of the input kernel's profiles, up to a common factor
    latent_lengthscales: Array  # (Q,)
    rbf_variance: Array  # (), of the latent RBF kernel
    linear_variances: Array  # (Q,), of the latent linear kernel
    bias_variance: Array  # (), of the constant that each task adds
    shared_bias_variance: Array  # (), of the constant that all tasks add
    specific_variance: Array  # (), of the task-specific rough process
    noise: Array  # (), a variance
    task_noise: Array  # (P,), multiples of `noise`
    scales: Array  # (P,), which divide each task's values
    error_factor: Array  # (), which multiplies the variances of the stated errors
    missing_values: Array  # the estimates of a grid's missing values
    # The rest are None unless the kernel has `class_counts`.
    class_positions: Any = None  # (C, 2 or more), of the classes of each categorical input in turn
    class_distance: Any = None  # (K,), the squared distance between two classes, besides that between their positions
    main_effects: Any = None  # (K,), the variance of each input's additive term, relative to the joint term's
    descriptor_scales: Any = None  # (K, descriptors), which turn descriptors into further dimensions of the positions


UNCONSTRAINED = ("latent_mean", "amplitude_slopes", "missing_values", "class_positions")


def input_covariance(kernel: TaskKernel, params: TaskParameters, a: Array, b: Array) -> Array:
    """The kernel matrix between two sets of inputs: a stationary kernel, times the amplitude at each end."""
    if kernel.class_counts:
        (stationary,) = stationary_covariances(
            kernel, params, params.lengthscales[None], params.profile_weights[None], a, b
        )
    else:
        stationary = _mix_profiles(kernel, params.profile_weights, _scaled_squared_distances(kernel, params, a, b))
    covariance = stationary * amplitude(params, a)[:, None] * amplitude(params, b)
    return covariance + params.bias_variance if kernel.separable else covariance


def stationary_covariances(
    kernel: TaskKernel, params: TaskParameters, lengthscales: Array, profile_weights: Array, a: Array, b: Array
) -> Array:
    """A stack of stationary kernel matrices, one for each row of `lengthscales` and of `profile_weights`.

    With d_k the squared distance along input k, and e the main effects, the kernel has a variance of one:

        (profiles(sum_k d_k / lengthscale_k^2) + sum_k e_k exp(-d_k / MAIN_EFFECT_WIDTH)) / (1 + sum_k e_k)
    """
    xp = namespace(lengthscales, a)
    distances = _squared_distances_by_input(kernel, params, a, b)
    scaled: Any = sum(distance / lengthscales[:, k, None, None] ** 2 for k, distance in enumerate(distances))
    joint = _mix_profiles(kernel, profile_weights.T[:, :, None, None], scaled + _SOFTENING)
    if params.main_effects is None:
        return joint
    additive = sum(
        params.main_effects[k] * xp.exp(-distance / MAIN_EFFECT_WIDTH) for k, distance in enumerate(distances)
    )
    return (joint + additive) / (1 + params.main_effects.sum())


def amplitude(params: TaskParameters, inputs: Array) -> Array:
    """The signal's relative standard deviation at these inputs, exp(2 tanh(x / 2) . slopes).

    Outputs often vary more at one end of an input. The tanh makes that trend level off beyond the data.
    """
    xp = namespace(params.amplitude_slopes, inputs)
    return xp.exp(2 * xp.tanh(inputs / 2) @ params.amplitude_slopes)


def specific_covariance(kernel: TaskKernel, params: TaskParameters, a: Array, b: Array) -> Array | float:
    """The exponential kernel that two sets of inputs add if they are of one task, or zero if the kernel has none."""
    if not kernel.task_specific:
        return 0
    return params.specific_variance * exponential(_scaled_squared_distances(kernel, params, a, b))


def task_covariance(kernel: TaskKernel, params: TaskParameters, a: Array, b: Array) -> Array:
    """E k_latent(h_a, h_b) between the tasks with these numbers, whose latent positions are independent normals.

    For two different tasks, with means m and variances v in lengthscales, and w = 1 + v_a + v_b, the RBF gives

        rbf_variance * prod_q exp(-(m_aq - m_bq)^2 / (2 w_q)) / sqrt(w_q)

    So uncertainty about a task's position lowers its covariance with the others, and leaves its variance whole.
    """
    xp = namespace(params.latent_mean, a)
    same_task = a[:, None] == b
    total = xp.zeros(same_task.shape)
    if kernel.has_latent_rbf:
        exponent = 0
        determinant = 1
        for q, lengthscale in enumerate(params.latent_lengthscales):
            mean = params.latent_mean[:, q] / lengthscale
            var = params.latent_var[:, q] / lengthscale**2
            width = 1 + var[a, None] + var[b]
            exponent = exponent + (mean[a, None] - mean[b]) ** 2 / width
            determinant = determinant * width
        total += params.rbf_variance * xp.where(same_task, 1, xp.exp(-exponent / 2) / xp.sqrt(determinant))
    if kernel.has_latent_linear:
        of_means = (params.latent_mean[a] * params.linear_variances) @ params.latent_mean[b].T
        total += of_means + xp.where(same_task, params.latent_var[b] @ params.linear_variances, 0)
    return total


def latent_relevance(kernel: TaskKernel, params: TaskParameters) -> np.ndarray:
    """The prior variance of the slope of f along each latent dimension."""
    relevance = np.zeros(len(params.latent_lengthscales))
    if kernel.has_latent_rbf:
        relevance += params.rbf_variance / params.latent_lengthscales**2
    if kernel.has_latent_linear:
        relevance += params.linear_variances
    return relevance


def noise_covariance(variances: Array, packed_chain: Array) -> Array:
    """The covariance of the errors of some rows, with these variances.

    It is diagonal, except that two successive differences covary by minus the variance of their shared measurement.
    """
    xp = namespace(variances, packed_chain)
    chain = ErrorChain.unpack(packed_chain)
    std = xp.sqrt(variances)
    follows = chain.serial[:, None] == chain.serial + 1
    shared = xp.where(follows, xp.outer(chain.share_before * std, chain.share_after * std), 0)
    return xp.diag(variances) - shared - shared.T


def scaled_coordinates(kernel: TaskKernel, params: TaskParameters, inputs: np.ndarray) -> np.ndarray:
    """The inputs in lengthscales, with each class as its position. Rows that are near in them are correlated."""
    coordinates = _coordinates_by_input(kernel, params, inputs)
    return np.hstack([columns / params.lengthscales[k] for k, columns in enumerate(coordinates)])


def _coordinates_by_input(kernel: TaskKernel, params: TaskParameters, inputs: Array) -> list[Array]:
    """For each input, its value as one column, or the position of its class. An unseen class is at the origin."""
    xp = namespace(params.lengthscales, inputs)
    coordinates = []
    first_class = 0
    for k, n_classes in enumerate(kernel.counts_for(inputs.shape[1])):
        column = inputs[:, k, None]
        if n_classes:
            one_hot = column == xp.arange(n_classes)
            coordinates.append(one_hot @ params.class_positions[first_class : first_class + n_classes])
        else:
            coordinates.append(column)
        first_class += n_classes
    return coordinates


def _squared_distances_by_input(kernel: TaskKernel, params: TaskParameters, a: Array, b: Array) -> list[Array]:
    """For each input, the matrix of squared distances along it."""
    xp = namespace(params.lengthscales, a)
    left = _coordinates_by_input(kernel, params, a)
    right = _coordinates_by_input(kernel, params, b)
    distances = []
    for k, n_classes in enumerate(kernel.counts_for(a.shape[1])):
        if n_classes:
            between_positions = squared_distances(left[k], right[k]).clip(0)
            classes_differ = a[:, k, None] != b[:, k]
            distances.append(between_positions + xp.where(classes_differ, params.class_distance[k], 0))
        else:
            distances.append((left[k] - right[k].T) ** 2)
    return distances


def _scaled_squared_distances(kernel: TaskKernel, params: TaskParameters, a: Array, b: Array) -> Array:
    """The matrix of squared distances over all inputs, in lengthscales."""
    if kernel.class_counts:
        xp = namespace(params.lengthscales, a)
        by_input = xp.stack(_squared_distances_by_input(kernel, params, a, b), -1)
        return by_input @ params.lengthscales**-2 + _SOFTENING
    return squared_distances(a / params.lengthscales, b / params.lengthscales).clip(0) + _SOFTENING


def _mix_profiles(kernel: TaskKernel, weights: Array, squared: Array) -> Array:
    """The weighted mean of the input kernel's profiles, at these squared distances."""
    weights = weights / weights.sum(0)
    first, *others = [weights[i] * profile(squared) for i, profile in enumerate(_PROFILES[kernel.inputs])]
    return sum(others, first)

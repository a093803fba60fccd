"""One pass over all the rows of a table, a block at a time: place each on the map, and sum what the bound needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.collapsed import Statistics, bound_from, inducing_root, statistics, whiten
from gplvm.core.kernels import Kernel
from gplvm.core.minibatch import expected_log_likelihood
from gplvm.core.parameters import Observations, Parameters
from gplvm.core.posterior import Expansion, Posterior, expand, posterior_from
from gplvm.core.priors import Prior
from gplvm.fitting import devices
from gplvm.fitting.monitor import Journal
from gplvm.fitting.precision import compiled, compiled_for_loops
from gplvm.fitting.refining import Row, nearest, normal_of, point_of, variance_at

_BLOCK_ENTRIES, _MOST_ROWS = 2_000_000, 4096
_TOLERANCE = 1e-3  # nats for each row: a twentieth of its error bar


class Stream(NamedTuple):
    """A table that is read on demand, and the latent points of its rows, which a pass updates in place."""

    read: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]  # the values and offsets of ascending rows
    prior: Prior
    design: np.ndarray  # (N, R), the covariates
    group: np.ndarray  # (D,), as in `Observations`
    mean: np.ndarray  # (N, Q), NaN until a row has a place
    var: np.ndarray  # (N, Q)
    steps: int  # the most Newton steps for a row in a pass; zero keeps the means where an encoder put them

    def rows(self, index: np.ndarray) -> Row:
        """An index of N stands for padding, which is an empty row."""
        real = np.minimum(index, len(self.mean) - 1)
        distinct, position = np.unique(real, return_inverse=True)
        values, offset = self.read(distinct)
        values = np.where((index == real)[:, None], values[position], np.nan)
        mean, var, anchored, _ = self.prior.rows(real)
        return Row(values, None if offset is None else offset[position], mean, var, anchored / var)

    def update(self, index: np.ndarray, mean: np.ndarray, var: np.ndarray) -> None:
        real = index < len(self.mean)
        self.mean[index[real]], self.var[index[real]] = mean[real], var[real]


def place_and_pool(stream: Stream, f: Posterior, p: Parameters, name: str, journal: Journal) -> tuple[Posterior, float]:
    """Place rows with normal noise, and give the mapping that all of them imply, and its collapsed bound.

    `p` has the latent points of some rows. Rows that have no place yet start from the nearest of those.
    """
    first = np.unique(stream.group, return_index=True)[1]
    root, mapping = _root(f.kernel, p), _expand(f) if p.is_bayesian else f
    shared = mapping, p._replace(mean=p.mean[:0], var=p.var[:0]), root, first, stream.group
    sums = _sweep(stream, f, p.mean, lambda *block: _pooled_block(shared, *block), name, journal)
    posterior, bound = _pooled(f.kernel, p, root, stream.group, *sums)
    return posterior, float(bound)


def place_and_score(stream: Stream, f: Posterior, anchors: np.ndarray, name: str, journal: Journal) -> float:
    """Place rows with any likelihood, and give their expected log likelihood."""
    g = _expand(f)
    return float(_sweep(stream, f, anchors, lambda *block: _scored_block(g, *block), name, journal)[0])


def _sweep(stream: Stream, f: Posterior, anchors: np.ndarray, solve: Callable, name: str, journal: Journal) -> list:
    n_rows = len(stream.mean)
    size = devices.block_size(min(_BLOCK_ENTRIES // len(stream.group), _MOST_ROWS, n_rows))

    def read(index: np.ndarray) -> tuple[Row, np.ndarray]:
        rows, start = stream.rows(index), stream.mean[np.minimum(index, n_rows - 1)]
        return rows, np.where(np.isnan(start), nearest(f, anchors, rows), start) if np.isnan(start).any() else start

    saved = journal.checkpoint.saved(name) or [np.array(0)]
    done, sums = int(saved[0]), saved[1:]
    journal.checkpoint.track(name, lambda: (done, sums))
    journal.monitor.stage("Placing every row", -(-(n_rows - done) // size))
    while done < n_rows:
        index = np.minimum(np.arange(done, done + size), n_rows)
        latents, part = solve(devices.spread(read, index), stream.steps)
        stream.update(index, *latents)
        done, sums = done + size, [a + b for a, b in zip(sums, part, strict=True)] if sums else list(part)
        journal.monitor.record(-np.inf)
        journal.checkpoint.reached()
    return sums


_expand = compiled(expand)


@compiled
def _root(kernel: Kernel, p: Parameters) -> Array:
    return inducing_root(kernel, p, len(p.mean))


@compiled_for_loops
def _pooled_block(shared: tuple, block: tuple[Row, Array], steps: Array) -> tuple[Any, Any]:
    def share(shared: tuple, block: tuple[Row, Array]) -> tuple[Any, Any]:
        (mapping, p, root, first, group), steps = shared

        def solve(row: Row, start: Array) -> tuple[Array, Array]:
            if isinstance(mapping, Expansion):
                return normal_of(mapping, row, start, steps, _TOLERANCE)
            # Gaps may leave a point loose in some direction, and then the prior keeps it on the map.
            precision = jnp.where(jnp.isnan(row.values).any(), 1 / row.prior_var, row.prior_precision)
            point = point_of(mapping, row._replace(prior_precision=precision), start, steps, _TOLERANCE)
            return point, variance_at(mapping, row, point)

        (mean, var), values = devices.each_row(solve, *block), block[0].values
        kernel, var_or_none = (mapping.f.kernel, var) if isinstance(mapping, Expansion) else (mapping.kernel, p.var)
        data = Observations(jnp.nan_to_num(values), 1.0 * ~jnp.isnan(values[:, first]), group)
        # Whitening each block keeps the rounding errors of the sums from growing with the table.
        sums = whiten(p, root, statistics(kernel, p._replace(mean=mean, var=var_or_none), data))
        return (mean, var), (*sums, (data.values**2).sum(0), data.counts)

    return devices.over_devices(share, (shared, steps), block)


@compiled
def _pooled(kernel: Kernel, p: Parameters, root: Array, group: Array, *sums: Array) -> tuple[Posterior, Array]:
    whitened, (squares, counts) = Statistics(*sums[:3]), sums[3:]
    return posterior_from(kernel, p, root, whitened, group), bound_from(whitened, squares, counts, p.noise, group)


@compiled_for_loops
def _scored_block(g: Expansion, block: tuple[Row, Array], steps: Array) -> tuple[Any, Any]:
    def share(shared: tuple[Expansion, Array], block: tuple[Row, Array]) -> tuple[Any, Any]:
        (g, steps), rows = shared, block[0]
        latents = devices.each_row(lambda row, start: normal_of(g, row, start, steps, 10 * _TOLERANCE), *block)
        return latents, (expected_log_likelihood(g, rows.values, rows.offset, *latents),)

    return devices.over_devices(share, (g, steps), block)

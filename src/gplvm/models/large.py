"""From the fit of a sample, with normal noise, to every row of the table and to the model's own likelihood."""

from typing import NamedTuple

import numpy as np

from gplvm.core.parameters import Parameters
from gplvm.core.posterior import Posterior
from gplvm.core.priors import Prior, offset
from gplvm.fitting import stochastic
from gplvm.fitting.canonical import relevance
from gplvm.fitting.encoder import Encoder
from gplvm.fitting.monitor import Journal
from gplvm.fitting.stream import Stream, place_and_pool, place_and_score
from gplvm.models.columns import Columns
from gplvm.models.counts import Counts
from gplvm.models.covariates import Covariates
from gplvm.models.training import Survey, Table

_STEPS = 20
_STEPS_FOR_COUNTS = 4  # their first pass gives only a start, and their last goes on from there


class Extended(NamedTuple):
    """A fit of every row. Even point latents have variances here, which are their error bars."""

    p: Parameters
    posterior: Posterior
    log_likelihood: float  # expected, less the KL divergence of q(U)
    bayesian: bool
    n_steps: int = 0

    def divergence(self, prior: Prior, rows: np.ndarray) -> float:
        """What the objective pays for these rows' latent points, whose prior this is."""
        away, share = offset(self.posterior.kernel, self.p.mean[rows], prior.mean), self.p.var[rows] / prior.var
        return float((away**2 / prior.var + share - np.log(share) - 1).sum() / 2) if self.bayesian else 0.0

    def by_relevance(self, prior: Prior, n_pinned: int) -> tuple["Extended", np.ndarray]:
        """The same fit with its free dimensions in order, and that order."""
        order = np.r_[:n_pinned, n_pinned + np.argsort(-relevance(prior, self.p)[n_pinned:], kind="stable")]
        p = self.p.take(order)
        return self._replace(
            p=p, posterior=self.posterior._replace(lengthscales=p.lengthscales, centres=p.inducing)
        ), order


class Extension:
    """Call `placed`, and then `trained` for the minibatch bound."""

    def __init__(
        self,
        table: Table,
        prior: Prior,
        columns: Columns,
        covariates: Covariates,
        counts: Counts | None,
        journal: Journal,
    ) -> None:
        self._table, self._columns, self._covariates, self._counts = table, columns, covariates, counts
        self._journal, group = journal, table.survey.groups(columns.varying)
        mean, var = journal.checkpoint.restored("latents", (np.full(prior.mean.shape, np.nan), prior.var.copy()))
        journal.checkpoint.track("latents", lambda: (mean, var))
        self._stream = Stream(self._read_normal, prior, table.design[:, :0], group, mean, var, _STEPS)

    def placed(self, f: Posterior, sample: Parameters, encoder: Encoder | None) -> Extended:
        """Every row placed by the sample's mapping, or by its encoder, and the mapping that they all imply."""
        steps = 0 if encoder else _STEPS_FOR_COUNTS if self._counts else _STEPS
        self._sample, self._stream = sample, self._stream._replace(steps=steps)
        for block in self._table.source.blocks() if encoder else ():
            self._stream.mean[block] = encoder.encode(self._read_normal(block)[0])  # type: ignore[union-attr]
        return self._result(sample, *place_and_pool(self._stream, f, sample, "placed", self._journal))

    def trained(self, start: Extended, likelihood: str, max_steps: int, seed: int) -> Extended:
        stream, sample, journal = self._stream, self._sample, self._journal
        if self._counts:
            stream = stream._replace(read=self._read_counts, design=self._table.design)
        n_steps = min(stochastic.planned_steps(len(stream.mean)), max_steps)
        p, f, cost = stochastic.train(stream, start.posterior.kernel, sample, likelihood, n_steps, seed, journal)
        if not self._counts:
            p = p._replace(mean=sample.mean, var=sample.var)
            return self._result(p, *place_and_pool(stream, f, p, "finished", journal))._replace(n_steps=n_steps)
        stream = stream._replace(read=lambda rows: self._read_counts(rows, p.effects))
        score = place_and_score(stream, f, sample.mean, "finished", journal)
        return self._result(p, f, score - float(cost))._replace(n_steps=n_steps)

    def _result(self, p: Parameters, f: Posterior, log_likelihood: float) -> Extended:
        return Extended(
            p._replace(mean=self._stream.mean, var=self._stream.var), f, log_likelihood, self._sample.is_bayesian
        )

    def _read_normal(self, rows: np.ndarray | slice) -> tuple[np.ndarray, None]:
        given = self._table.source.read(rows)
        if self._counts:
            given = self._counts.logged(given, self._table.size_factors[rows])
        return self._columns.to_engine(given - self._table.design[rows] @ self._covariates.effects), None

    def _read_counts(self, rows: np.ndarray, effects: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        assert self._counts
        given, varying = self._table.source.read(rows), self._columns.varying
        offsets = self._counts.offsets(given, self._table.size_factors[rows], varying)
        return given[:, varying], offsets if effects is None else offsets + self._table.design[rows] @ effects


def with_unseen_noise(p: Parameters, sample: np.ndarray, survey: Survey, columns: Columns) -> Parameters:
    """A column's own noise takes in any variance that the sample clearly lacks, as that of a rare gene."""
    if len(p.noise) == 1:
        return p
    shown = np.nansum(sample**2, 0) / np.maximum((~np.isnan(sample)).sum(0), 1)
    return p._replace(noise=p.noise + np.maximum((survey.std[columns.varying] / columns.factor) ** 2 - 2 * shown, 0))

"""Finding the end states among the branches of freely grown trees, and the probability that each is real.

Every tree of the ensemble has spurs that follow noise, a batch or a passing stage. The likelihood cannot tell those
from lineages, since real cells always reward another branch. So the search has three steps:

1. Candidates are proposed greedily. Each is the cell whose path adds most to the paths of the candidates before it,
   with every edge counted by its length and by the cells that pass along it.
2. A candidate that lies on the way to a later one gives way to it.
3. Each in turn gets a probability, its *support*, by a logistic regression on what the trees say of its branch. It is
   an end if that is at least a half.

Expression alone cannot tell a long spur at a passing stage from a lineage that leaves early. Capture times can, since
the cells of a passing stage are absent from the later captures.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from gplvm.core import trees
from gplvm.singlecell.trees.ensemble import TreeEnsemble
from gplvm.singlecell.trees.fates import FateModel
from gplvm.singlecell.trees.tree import PrincipalTree

MOST_SEARCHED_CELLS = 2000  # as many as each tree is fitted to
_N_CANDIDATES = 25
_ON_THE_WAY = 3  # standard deviations of the noise, within which a candidate lies on the path to another
_LEAST_AGREEMENT = 0.75  # the share of the trees in which it must, since some join sister lineages end to end
_LEAST_SUPPORT = 0.5
_FEWEST_BRANCH_CELLS = 5  # fewer cannot be told from outliers
_NEIGHBOURS = 15  # the cells about a candidate whose depths and captures are taken
_FEWEST_LATER_CAPTURES = 2  # that must lack a passing stage, since one may have been sorted or dissected differently

# Of `BranchEvidence.regressors`, as fitted to published and simulated cells by benchmarks/end_support.py.
SUPPORT_COEFFICIENTS = np.array([-20.2, 5.9, 11.4, -6.6, -12.9])


class BranchEvidence(NamedTuple):
    """What speaks for a candidate, given the paths to other ends."""

    separation: float  # of the candidate from those paths, in standard deviations of the noise: the trees' median
    lateness: float  # its quantile by the cells on the way from the root, or 0 if captures show that it passes
    dof: float  # of the noise. Heavy tails put more cells far out by chance.
    depth: float  # the genes detected about the candidate, over the usual number. Damaged cells resemble each other.

    def regressors(self) -> np.ndarray:
        """Those of the logistic regression. Some mature cells express few genes, so the effect of depth is bounded."""
        shallowness = -np.log(np.clip(self.depth, 0.5, 1))
        return np.array([1, np.log1p(self.separation), self.lateness, 1 / self.dof, shallowness])

    @property
    def support(self) -> float:
        return float(expit(self.regressors() @ SUPPORT_COEFFICIENTS))


class EndStates(NamedTuple):
    """The ends of a trajectory, which are only numbered so far."""

    model: FateModel
    support: np.ndarray  # the probability that each is real


class _Member(NamedTuple):
    """One tree, with what the search asks of it many times."""

    tree: PrincipalTree
    node_of_cell: np.ndarray
    ancestry: np.ndarray
    distances: np.ndarray  # between the nodes, in standard deviations of the noise
    flows: np.ndarray  # the length of the edge to each node, times the share of the cells that pass along it

    @classmethod
    def of(cls, tree: PrincipalTree, scores: np.ndarray) -> "_Member":
        ancestry = trees.ancestry(tree.parents)
        whitened = tree.whiten(tree.nodes)
        return cls(
            tree=tree,
            node_of_cell=tree.posterior(scores).probabilities.argmax(1),
            ancestry=ancestry,
            distances=cdist(whitened, whitened),
            flows=tree.edge_lengths() * (tree.weights @ ancestry),
        )

    def paths_to(self, cells: list[int]) -> np.ndarray:
        """A mask of the root and of the nodes on the way to any of these cells."""
        return np.asarray(self.ancestry[[0, *self.node_of_cell[cells]]].any(0))


class EndSearch:
    """The search among some cells, which are named by their rows in `scores`."""

    def __init__(
        self, ensemble: TreeEnsemble, scores: np.ndarray, depths: np.ndarray | None, captures: np.ndarray | None
    ) -> None:
        """`depths` has the share of the genes that each cell detects. `captures` numbers its capture time, or is -1."""
        self._scores = scores
        self._depths = np.ones(len(scores)) if depths is None else depths + 1e-9
        self._captures = np.full(len(scores), -1) if captures is None else captures
        self._members = [_Member.of(tree, scores) for tree in ensemble.trees]
        arc_lengths = [member.tree.arc_lengths() for member in self._members]
        progress = [
            lengths[member.node_of_cell] / (lengths.max() + 1e-300)
            for member, lengths in zip(self._members, arc_lengths, strict=True)
        ]
        self._times = np.mean(progress, 0)
        # Unlike arc length, this does not make a long and nearly empty spur seem late.
        shares_passed = [(member.ancestry @ member.tree.weights)[member.node_of_cell] for member in self._members]
        self._shares_passed = np.mean(shares_passed, 0)

    def find_ends(self) -> dict[int, float]:
        """The cell at each end, and its support. If no candidate has enough, the first is the one end."""
        candidates = self.candidates()
        ends: dict[int, float] = {}
        for cell in candidates:
            support = self.evidence(cell, list(ends)).support
            if support >= _LEAST_SUPPORT and self._count_cells(cell, list(ends)) >= _FEWEST_BRANCH_CELLS:
                ends[cell] = support
        return ends or {candidates[0]: self.evidence(candidates[0], []).support}

    def candidates(self) -> list[int]:
        """The cells that may be ends, with those of the largest lineages first."""
        proposed: list[int] = []
        candidates: list[int] = []
        for _ in range(_N_CANDIDATES):
            cell = self._propose(proposed)
            if cell in proposed:
                break
            proposed.append(cell)
            overtaken = [other for other in candidates if self._is_on_the_way(other, cell)]
            if overtaken:
                candidates[candidates.index(overtaken[0])] = cell
            else:
                candidates.append(cell)
        return candidates

    def evidence(self, cell: int, other_ends: list[int]) -> BranchEvidence:
        neighbours = np.argsort(cdist(self.position(cell)[None], self._scores)[0])[:_NEIGHBOURS]
        quantile = float(np.mean(self._shares_passed <= self._shares_passed[cell]))
        return BranchEvidence(
            separation=float(np.median(self._separations(cell, other_ends))),
            lateness=0.0 if self._are_passing(neighbours) else quantile,
            dof=float(np.median([member.tree.dof for member in self._members])),
            depth=float(np.median(self._depths[neighbours]) / np.median(self._depths)),
        )

    def position(self, cell: int) -> np.ndarray:
        """The cell's scores without their noise: the median of its nodes."""
        return np.median([member.tree.nodes[member.node_of_cell[cell]] for member in self._members], 0)

    def _propose(self, proposed: list[int]) -> int:
        """The cell whose path adds the most flow. The square root favours one on which the trees agree."""
        gains = []
        for member in self._members:
            new_flows = np.where(member.paths_to(proposed), 0, member.flows)
            gains.append((member.ancestry @ new_flows)[member.node_of_cell])
        return int(np.sqrt(gains).mean(0).argmax())

    def _are_passing(self, cells: np.ndarray) -> bool:
        """Whether some of these cells have a capture time, and none is from the later half of the captures."""
        latest = self._captures[cells].max()
        n_later_captures = self._captures.max() - latest
        return bool(latest >= 0 and n_later_captures >= max(latest, _FEWEST_LATER_CAPTURES))

    def _is_on_the_way(self, cell: int, later_cell: int) -> bool:
        agreement = np.mean(self._separations(cell, [later_cell]) < _ON_THE_WAY)
        return bool(self._times[cell] < self._times[later_cell] and agreement >= _LEAST_AGREEMENT)

    def _count_cells(self, cell: int, others: list[int]) -> float:
        """How many cells lie on the path to a cell, and not on those to others: the median over the trees."""
        own_nodes = [member.paths_to([cell]) & ~member.paths_to(others) for member in self._members]
        counts = [is_own[member.node_of_cell].sum() for member, is_own in zip(self._members, own_nodes, strict=True)]
        return float(np.median(counts))

    def _separations(self, cell: int, others: list[int]) -> np.ndarray:
        """How far a cell's node lies from the paths to other cells, in each tree."""
        return np.array(
            [member.distances[member.node_of_cell[cell], member.paths_to(others)].min() for member in self._members]
        )

"""Simulated cells whose true times are known, the published single-cell data, and measures of a result."""

import gzip
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.io import mmwrite
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gplvm.singlecell import tl

N_GENES = 24
# For tests of the trees, which do not depend on the map: a short fit of one shape, so that one program is compiled.
SHORT_FIT = {"max_iter": 5, "n_inducing": 40, "n_components": 2}


# Simulations


def as_anndata(values, **obs):
    """Name the cells c0, c1, ... and the genes g0, g1, ..."""
    n_cells, n_genes = values.shape
    cells = [f"c{number}" for number in range(n_cells)]
    genes = [f"g{number}" for number in range(n_genes)]
    return AnnData(values, pd.DataFrame(obs, cells), pd.DataFrame(index=genes))


def courses(progress):
    """Genes that switch on, switch off or pulse, as progress goes from 0 to 1."""
    rng = np.random.default_rng(1)
    x = (progress[:, None] - rng.uniform(0, 1, N_GENES)) / rng.uniform(0.1, 0.25, N_GENES)
    is_pulse = np.arange(N_GENES) % 3 == 0
    return np.where(is_pulse, np.exp(-(x**2) / 2), expit(x)) * rng.choice([-2, 2], N_GENES)


def course(n_cells=160, seed=0, noise=0.3):
    """Cells captured at 0, 12, 24 and 36 hours, each of which is some way ahead or behind."""
    rng = np.random.default_rng(seed)
    hours = rng.permutation(np.resize([0.0, 12, 24, 36], n_cells))
    truth = hours + 5 * rng.standard_normal(n_cells)
    values = courses((truth + 8) / 52) + noise * rng.standard_normal((n_cells, N_GENES))
    return as_anndata(values, hours=hours, truth=truth)


def fork(n_cells=160, seed=0):
    """As `course`, but after 12 hours the cells part into two fates, which differ in the first eight genes."""
    adata = course(n_cells, seed)
    side = np.random.default_rng(seed + 1).choice([-1, 1], n_cells)
    since_fork = adata.obs.truth.to_numpy() - 12
    adata.X[:, :8] += (side * np.maximum(since_fork, 0) / 16)[:, None]
    adata.obs["fate"] = pd.Categorical.from_codes(np.where(since_fork > 0, side > 0, -1), ["down", "up"])
    return adata


def droplets(seed=0, n_programs=0, depth=0.4, level=-1):
    """Normalised counts of 300 genes, mostly zeros. A third follow time, and others follow unrelated programs."""
    n_cells = 300
    n_genes = 300
    obs = course(n_cells, seed).obs
    gene_rng = np.random.default_rng(1)  # every seed has the same genes
    cell_rng = np.random.default_rng(seed + 2)

    trends = np.tile(courses((obs.truth.to_numpy() + 8) / 52), 13)[:, :n_genes]
    trends = np.where(gene_rng.random(n_genes) < 1 / 3, trends, 0)
    programs = _sparse_programs(gene_rng, n_programs, n_genes)
    log_mean = (
        gene_rng.normal(level, 1.5, n_genes) + trends + cell_rng.standard_normal((n_cells, n_programs)) @ programs
    )
    rates = np.exp(log_mean + cell_rng.normal(0, depth, (n_cells, 1)))
    counts = _negative_binomial(cell_rng, rates)
    totals = counts.sum(1, keepdims=True)
    return as_anndata(np.log1p(counts / totals * np.median(totals)), **obs)


def ring(n_cells=160, seed=0):
    """Cells on a cycle, in which each gene peaks at its own angle."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, n_cells)
    peaks = np.random.default_rng(1).uniform(0, 2 * np.pi, N_GENES)
    values = np.exp(np.cos(angle[:, None] - peaks)) + 0.2 * rng.standard_normal((n_cells, N_GENES))
    return as_anndata(values, truth=angle)


def tree(n_ends, n_cells=500, seed=0, n_genes=120, noise=0.5, shares=None, counts=False, n_programs=0, times=None):
    """Cells of a random tree, by default evenly spread in obs["truth"] from 0 to 1. Each is bound for its obs["fate"].

    Each lineage but the first leaves an earlier one, and then a sixth of the genes take another course. var["kind"]
    says which genes do that, which change in all lineages alike, and which are flat.
    """
    rng = np.random.default_rng([seed, n_ends])
    truth = rng.uniform(0, 1, n_cells) if times is None else times
    fate = rng.choice(n_ends, n_cells, p=shares)
    kind = np.resize(["shared", "parting", "flat"], n_genes)

    x = (truth[:, None] - rng.uniform(0, 1, n_genes)) / rng.uniform(0.08, 0.25, n_genes)
    mean = np.where(rng.random(n_genes) < 0.7, expit(x), np.exp(-(x**2) / 2)) * rng.choice([-2, 2], n_genes)
    mean[:, kind == "flat"] = 0

    fork_times = np.sort(rng.uniform(0.2, 0.65, n_ends - 1))
    deviations = [np.zeros(mean.shape)]  # of each lineage from the first
    has_parted = np.zeros(n_genes, bool)
    for fork_time in fork_times:
        size = rng.choice([-1, 1], n_genes) * rng.uniform(1.5, 3, n_genes)
        parts_here = (rng.random(n_genes) < 0.5) & (kind == "parting")
        ramp = np.tanh(np.maximum(truth - fork_time, 0) / 0.4)
        parent = deviations[rng.integers(len(deviations))]
        deviations.append(parent + np.outer(ramp, np.where(parts_here, size, 0)))
        has_parted |= parts_here
    mean += np.array(deviations)[fate, np.arange(n_cells)]
    programs = _sparse_programs(rng, n_programs, n_genes)
    mean += rng.standard_normal((n_cells, n_programs)) @ programs

    if counts:
        depth = np.exp(rng.normal(0, 0.3, (n_cells, 1)))
        rates = np.exp(0.6 * mean + rng.normal(-0.5, 1, n_genes)) * depth
        values = np.log1p(_negative_binomial(rng, rates) / depth)
    else:
        values = mean + noise * rng.standard_normal(mean.shape)
    adata = as_anndata(values, truth=truth, fate=fate)
    adata.var["kind"] = np.where((kind == "parting") & ~has_parted, "shared", kind)
    adata.uns["forks"] = fork_times
    return adata


FLAWS = "none", "uneven", "gaps", "batches", "programs", "counts", "transient"


def flawed_tree(flaw, n_ends, seed):
    """A `tree` with one of the `FLAWS` of real experiments, of a random size and with unequal lineages.

    With "gaps" the cells come from six captures. With "batches" they come from eight, each with an offset of its own.
    With "transient", each cell of one passing stage has its own level of a gene program, which then fades.
    """
    rng = np.random.default_rng([seed, n_ends, FLAWS.index(flaw)])
    n_cells = rng.choice([300, 600, 1200])
    options = {"noise": rng.uniform(0.4, 1), "shares": rng.dirichlet(np.full(n_ends, 6))}
    captures = None
    if flaw == "uneven":
        options["times"] = rng.beta(*rng.permutation([0.6, 1.4]), n_cells)
    elif flaw == "gaps":
        options["times"] = (rng.integers(6, size=n_cells) / 5 + rng.normal(0, 0.015, n_cells)).clip(0, 1)
    elif flaw == "batches":
        captures = rng.integers(8, size=n_cells)
        options["times"] = (captures / 7 + rng.normal(0, 0.05, n_cells)).clip(0, 1)
    elif flaw == "programs":
        options["n_programs"] = 3
    elif flaw == "counts":
        options |= {"counts": True, "n_genes": 900}
    adata = tree(n_ends, n_cells, seed, **options)
    if captures is not None:
        adata.X += rng.normal(0, 0.2, (8, adata.n_vars))[captures]
    if flaw == "transient":
        is_passing = abs(adata.obs.truth - rng.uniform(0.1, 0.4)) < 0.06
        adata.X += np.outer(is_passing * rng.random(n_cells), rng.normal(0, rng.uniform(0.5, 1.2), adata.n_vars))
    return adata


def sequenced_mice(seed, depth=1.0, fold_change=1.0, n_cells=1200):
    """Raw counts of 300 genes along a fork, from three control mice and three treated ones.

    The treated cells are sequenced to `depth` times the others'. The genes of var["responds"] change by `fold_change`
    in them, half up and half down.
    """
    adata = tree(2, n_cells, seed, n_genes=300, noise=0)
    rng = np.random.default_rng(seed)
    mouse = rng.integers(6, size=n_cells)
    is_treated = mouse >= 3
    direction = np.resize([1.0, -1.0, *[0.0] * 18], 300)
    rates = np.exp(0.6 * adata.X + rng.normal(0, 1, 300)) * fold_change ** np.outer(is_treated, direction)
    depths = np.exp(rng.normal(0, 0.3, n_cells)) * np.where(is_treated, depth, 1)
    adata.X = _negative_binomial(rng, rates * depths[:, None]).astype(np.float32)
    adata.obs["drug"] = np.where(is_treated, "treated", "control")
    adata.obs["mouse"] = mouse
    adata.var["responds"] = (direction != 0) & (fold_change != 1)
    return adata


def with_empty_droplets(counts, n_empty, seed=0):
    """Append barcodes that hold only ambient RNA: about a fiftieth of an average cell."""
    rng = np.random.default_rng(seed)
    return np.vstack([counts, rng.poisson(np.outer(rng.lognormal(-4, 0.5, n_empty), counts.mean(0)))])


def _sparse_programs(rng, n_programs, n_genes):
    """Loadings on about 30% of the genes."""
    loadings = rng.normal(0, 0.5, (n_programs, n_genes))
    return np.where(rng.random((n_programs, n_genes)) < 0.3, loadings, 0)


def _negative_binomial(rng, rates):
    return rng.poisson(rates * rng.gamma(4, 1 / 4, rates.shape))


def rooted(adata, **options):
    """Give simulated cells their pseudotime from the earliest one, and their lineages."""
    tl.pseudotime(adata, root=adata.obs.truth.idxmin(), **options)
    tl.lineages(adata)
    return adata


def write_tenx(folder, counts, cells, genes):
    """Write v2, v2.h5, v3 and v3.h5, as those versions of Cell Ranger do. Only 3 has the last feature, an antibody."""
    ids = [f"ID{number}" for number in range(len(genes))]
    kinds = ["Gene Expression"] * (len(genes) - 1) + ["Antibody Capture"]

    features = {"genes": ids[:-1], "gene_names": genes[:-1]}
    _write_tenx_folder(folder / "v2", "GSM1_{}", "genes", counts[:, :-1], cells, features)
    _write_tenx_h5(folder / "v2.h5", "mm10", counts[:, :-1], cells, features)

    features = {"features/id": ids, "features/name": genes, "features/feature_type": kinds}
    _write_tenx_folder(folder / "v3", "{}.gz", "features", counts, cells, features)
    _write_tenx_h5(folder / "v3.h5", "matrix", counts, cells, features)


def _write_tenx_folder(folder, pattern, features_name, counts, cells, features):
    folder.mkdir()
    opener = gzip.open if pattern.endswith(".gz") else open
    with opener(folder / pattern.format("matrix.mtx"), "wb") as file:
        mmwrite(file, csr_matrix(counts.T))
    for name, table in [("barcodes", pd.Series(cells)), (features_name, pd.DataFrame(features))]:
        table.to_csv(folder / pattern.format(f"{name}.tsv"), sep="\t", header=False, index=False)


def _write_tenx_h5(path, group_name, counts, cells, features):
    matrix = csr_matrix(counts)
    with h5py.File(path, "w") as file:
        group = file.create_group(group_name)
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, shape=matrix.shape[::-1])
        for name, texts in {"barcodes": cells, **features}.items():
            group[name] = np.array(list(texts), "S")


# Published data


def published(folder, name, seed=0):
    """A data set in shuffled order. Those with a time course have their capture times in obs["time"]."""
    if name == "guo":
        values = pd.read_csv(folder / "guo" / "guo.csv")
        obs = pd.DataFrame({"stage": values.pop("stage"), "time": np.log2(values.pop("n_cells"))})
    else:
        values = _read_csv(folder / "single_cell", f"{name}_expression")
        obs = _read_csv(folder / "single_cell", f"{name}_cells")
    time_columns = {"windram": "capture", "kouno": "capture_hours", "klein": "day"}
    if name in time_columns:
        obs["time"] = obs[time_columns[name]]
    if name == "moignard":
        obs["time"] = obs.stage.map({"PS": 0, "NP": 1, "HF": 2, "4SG": 3, "4SFG": 3})
    if name == "klein":
        values = _log_normalised(values)
    adata = _from_frames(values, obs)
    return adata[np.random.default_rng(seed).permutation(len(adata))].copy()


class _SetLayout(NamedTuple):
    """How to read a file of the folder `trajectories`."""

    stem: str
    label: str  # the column of cell types
    stage: str | None = None  # the column that tells the stage, if it is not the label's
    stages: dict | None = None  # the number of each stage, if that column has names
    values: str = "logged"  # or "counts", or "unlogged" for those that are already normalised


def _numbered(*stages):
    """Number the stages. Labels of one stage are separated by spaces."""
    return {label: number for number, labels in enumerate(stages) for label in labels.split()}


_LAYOUTS = {
    "packer": _SetLayout("packer_worm", "cell_type", "embryo_time", values="counts"),
    "larry": _SetLayout("larry", "state", "day", values="counts"),
    "schlitzer": _SetLayout("schlitzer_dc", "stage", stages=_numbered("MDP", "CDP", "PreDC")),
    "olsson": _SetLayout(
        "olsson_myeloid",
        "label",
        stages=_numbered("HSPC-1", "HSPC-2", "Multi-Lin", "MDP Meg Eryth", "Mono Gran", "Myelocyte"),
    ),
    "bargaje": _SetLayout("bargaje_ipsc", "hours"),
    "chu": _SetLayout("chu_endoderm", "hours"),
    "treutlein": _SetLayout(
        "treutlein_lung", "time", stages=_numbered("E14.5", "E16.5", "E18.5", "Adult"), values="unlogged"
    ),
    "yan": _SetLayout(
        "yan_embryo",
        "stage",
        stages=_numbered("oocyte", "zygote", "2.cell", "4.cell", "8.cell", "morulae", "blastocyst"),
        values="unlogged",
    ),
    "shalek": _SetLayout("shalek_mdc", "hours"),
    "hsiao": _SetLayout("hsiao_fucci", "theta", values="counts"),
}
# The labels of the cells at each real end. In time courses, other labels are passing stages.
TRUE_ENDS = {
    "guo": [{"64 TE"}, {"64 PE"}, {"64 EPI"}],
    "klein": [{7}],
    "moignard": [{"4SG"}, {"4SFG"}],
    "kouno": [{48, 72, 96}],
    "packer": [{"ADL"}, {"ASG"}, {"AWA"}, {"AWB"}, {"AWC"}],
    "larry": [{"Monocyte"}, {"Neutrophil"}, {"Baso"}, {"Mast"}, {"Meg", "Erythroid"}],
    "schlitzer": [{"PreDC"}],
    "olsson": [{"Gran", "Myelocyte"}, {"Mono"}, {"Eryth"}, {"Meg"}, {"MDP"}],
    "bargaje": [{96, 120}, {96, 120}],
    "chu": [{72, 96}],
    "treutlein": [{"Adult"}, {"E18.5"}],  # alveolar type 2 cells, and type 1, which were sampled only before birth
    "yan": [{"blastocyst"}],
    "shalek": [{4, 6}],
}
STAGED_SETS = list(TRUE_ENDS)


def snapshot(folder, name):
    """A published set with its stages in obs["time"] and its types in obs["label"], and the earliest stage's medoid."""
    if name in _LAYOUTS:
        adata = _trajectory_set(folder, _LAYOUTS[name])
    else:
        adata = published(folder, name)
        adata.obs["label"] = adata.obs.get("stage", adata.obs.time)
    if name == "guo":
        adata.X = -adata.X  # cycle counts fall as expression rises
    return adata, medoid(adata[adata.obs.time == adata.obs.time.min()])


def medoid(adata):
    """The name of the cell with the least total distance to the others."""
    return adata.obs_names[cdist(adata.X, adata.X).sum(1).argmin()]


def _trajectory_set(folder, layout):
    table = _read_csv(folder / "trajectories", f"sc_{layout.stem}")
    is_gene = table.columns.str.startswith("g:")
    values = table.loc[:, is_gene].rename(columns=lambda name: name.removeprefix("g:"))
    if layout.values == "counts":
        values = _log_normalised(values)
    elif layout.values == "unlogged":
        values = np.log1p(values)

    obs = table.loc[:, ~is_gene]
    stage = obs[layout.stage or layout.label]
    time = stage.map(layout.stages) if layout.stages else stage
    return _from_frames(values, obs.assign(label=obs[layout.label], time=time))


def _read_csv(folder, stem):
    """The file may be compressed."""
    return pd.read_csv(next(folder.glob(f"{stem}.csv*")), index_col=0)


def _log_normalised(counts):
    totals = counts.sum(axis=1)
    return np.log1p(counts.div(totals, axis=0) * totals.median())


def _from_frames(values, obs):
    return AnnData(values.to_numpy(float), obs.rename(index=str), pd.DataFrame(index=values.columns))


def hide_times(adata):
    """Number the capture times, and merge them in pairs into obs["merged"]."""
    _, adata.obs["number"] = np.unique(adata.obs.time, return_inverse=True)
    adata.obs["merged"] = adata.obs.number // 2
    return adata


# Measures


def coverage(obs):
    """The share of simulated cells whose true time is in the 90% interval."""
    return (abs(obs.gplvm_pseudotime - obs.truth) < 1.645 * obs.gplvm_pseudotime_std).mean()


def time_error(obs):
    """The root mean square error of simulated cells' pseudotime."""
    return np.sqrt(np.mean((obs.gplvm_pseudotime - obs.truth).to_numpy() ** 2))


def assert_same_times(first, second, tolerance=1e-6):
    np.testing.assert_allclose(first.obs.gplvm_pseudotime, second.obs.gplvm_pseudotime, atol=tolerance)


def true_fates(adata):
    """For each end that was found, the true fate of its cell."""
    return adata.obs.fate[adata.uns["gplvm_lineages"]["ends"].cell].to_numpy()


def hidden_time_auc(adata, column="gplvm_pseudotime"):
    """How well a pseudotime tells the later capture of each merged pair from the earlier."""
    return np.mean([roc_auc_score(pair.number % 2, pair[column]) for _, pair in adata.obs.groupby("merged")])


def phase_accuracy(angle, phases):
    """The cross-validated accuracy of 15 nearest neighbours on the ring."""
    points = np.column_stack([np.cos(angle), np.sin(angle)])
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_score(KNeighborsClassifier(15), points, phases, cv=folds).mean()


def ring_agreement(angle, truth):
    """One if the angles are the same up to rotation and reflection."""
    return max(abs(np.exp(1j * (np.asarray(angle) - sign * np.asarray(truth))).mean()) for sign in (1, -1))

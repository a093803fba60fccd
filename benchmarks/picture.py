"""The picture beside t-SNE and UMAP, and the error bars beside whole refits.

    GPLVM_DATA=... ./run python benchmarks/picture.py [pictures] [gaps] [refits] [prior] [speed]

The wide sets are split as in `wide.py`. Nothing was tuned on those of `HELD_BACK`.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from wide import DATA, accuracy, read, split

from gplvm import BayesianGPLVM, project
from gplvm.maps.disagreement import aligned_residuals
from gplvm.models.base import without_refits

HELD_BACK = "orl_faces", "newsgroups"
WIDE = "mnist", "coil20", "prostate", "spectra", *HELD_BACK
Z_90 = 1.645


@cache
def table(name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows that are fitted, and any labels."""
    if name == "oil":
        return pd.read_csv(DATA / "oil" / "oil_train.csv").filter(regex="^x").to_numpy(), None
    if name == "guo":
        cells = pd.read_csv(DATA / "guo" / "guo.csv")
        return cells.drop(columns=["stage", "n_cells"]).select_dtypes("number").to_numpy(), None
    if name == "zeros":
        images, digits = read("usps")
        return images[digits == 0][:300], None
    values, labels = read(name)
    rows, _ = split(len(values), np.random.default_rng(0))
    return values[rows], labels[rows]


def with_gaps(values: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(5).random(values.shape) < 0.5, np.nan, values)


def kept_rows(n_rows: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[: n_rows - n_rows // 10])


@cache
def fit(name: str, n_dims: int | None = None, *, gaps: bool = False) -> BayesianGPLVM:
    values, _ = table(name)
    return BayesianGPLVM(n_dims, random_state=0).fit(with_gaps(values) if gaps else values)


def whole_refit(name: str, n_dims: int | None, seed: int) -> BayesianGPLVM:
    values, _ = table(name)
    return without_refits(BayesianGPLVM(n_dims, random_state=seed)).fit(values[kept_rows(len(values), seed)])


def positions(model: BayesianGPLVM) -> np.ndarray:
    return project(model)[["map_x", "map_y"]].to_numpy()


def components(values: np.ndarray) -> np.ndarray:
    return PCA(min(50, *values.shape), random_state=0).fit_transform(values)


def tsne(values: np.ndarray) -> np.ndarray:
    return TSNE(random_state=0, perplexity=min(30, len(values) / 4)).fit_transform(components(values))


def umap(values: np.ndarray) -> np.ndarray:
    from umap import UMAP

    return UMAP(random_state=0).fit_transform(components(values))


def scores(picture: np.ndarray, name: str) -> dict[str, float]:
    """The accuracy of five neighbours' labels, the recall of ten neighbours, and the rank correlation of distances."""
    values, labels = table(name)
    in_data, in_picture = (NearestNeighbors(n_neighbors=10).fit(each).kneighbors()[1] for each in (values, picture))
    return {
        "accuracy": accuracy(picture, labels),
        "recall": (in_data[:, :, None] == in_picture[:, None]).sum() / in_data.size,
        "correlation": spearmanr(pdist(values), pdist(picture)).statistic,
    }


def compare(methods: dict[str, Callable[[str], np.ndarray]]) -> pd.DataFrame:
    by_method = {
        method: pd.DataFrame({name: scores(draw(name), name) for name in WIDE}) for method, draw in methods.items()
    }
    results = pd.concat(by_method).swaplevel().sort_index(level=0, sort_remaining=False)
    return results.assign(mean=results.mean(axis=1))


def pictures() -> pd.DataFrame:
    return compare(
        {
            "ours": lambda name: positions(fit(name)),
            "t-SNE": lambda name: tsne(table(name)[0]),
            "UMAP": lambda name: umap(table(name)[0]),
        }
    )


def gaps() -> pd.DataFrame:
    """Half of the cells are missing."""
    by_neighbours = KNNImputer(weights="distance")
    return compare(
        {
            "ours": lambda name: positions(fit(name, gaps=True)),
            "t-SNE of means": lambda name: tsne(SimpleImputer().fit_transform(with_gaps(table(name)[0]))),
            "t-SNE of neighbours": lambda name: tsne(by_neighbours.fit_transform(with_gaps(table(name)[0]))),
        }
    )


def coverage(points: np.ndarray, std: np.ndarray, other: np.ndarray, rows: np.ndarray) -> float:
    """The share of the coordinates of some rows that lie in their 90% intervals, after an affine alignment."""
    return np.mean(np.abs(aligned_residuals(points[rows], other)) < Z_90 * std[rows])


def refits(seeds: tuple[int, ...] = (1, 2, 3)) -> pd.DataFrame:
    """The mean coverage of whole refits, each from another seed and without a tenth of the rows."""
    results = {}
    for n_dims, name, seed in product((None, 2), ("oil", "guo", "zeros", *WIDE), seeds):
        model = fit(name, n_dims)
        other = whole_refit(name, n_dims, seed)
        rows = kept_rows(len(model.embedding_), seed)
        picture_std = project(model)[["map_x_std", "map_y_std"]].to_numpy()
        results[n_dims or "default", name, seed] = {
            "posterior_std_": coverage(model.embedding_, model.posterior_std_, other.embedding_, rows),
            "embedding_std_": coverage(model.embedding_, model.embedding_std_, other.embedding_, rows),
            "picture": coverage(positions(model), picture_std, positions(other), rows),
        }
    return pd.DataFrame(results).T.groupby(level=[0, 1], sort=False).mean()


def prior() -> pd.DataFrame:
    """Draws of 200 rows and 12 columns from the model itself, in two dimensions."""
    lengthscales = [1.5, 1.5, 1, 1, 2, 1, 1, 1, 1.5, 2, 1]
    noises = [0.1, 0.1, 0.1, 0.3, 0.05, 0.1, 0.1, 0.05, 0.2, 0.1, 0.2]
    results = []
    for seed, (lengthscale, noise) in enumerate(zip(lengthscales, noises, strict=True)):
        rng = np.random.default_rng(seed)
        truth = rng.standard_normal((200, 2))
        covariance = np.exp(-cdist(truth, truth, "sqeuclidean") / 2 / lengthscale**2) + 1e-8 * np.eye(200)
        signal = np.linalg.cholesky(covariance) @ rng.standard_normal((200, 12))
        model = BayesianGPLVM(2, random_state=seed).fit(signal + noise * rng.standard_normal(signal.shape))
        results.append(
            {
                "lengthscale": lengthscale,
                "noise": noise,
                "widening": np.median(model.embedding_std_) / np.median(model.posterior_std_),
                "truth in posterior_std_": coverage(model.embedding_, model.posterior_std_, truth, np.arange(200)),
                "truth in embedding_std_": coverage(model.embedding_, model.embedding_std_, truth, np.arange(200)),
            }
        )
    return pd.DataFrame(results).sort_values("widening")


def seconds(function: Callable, *arguments: object) -> float:
    """Of processor time."""
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def speed(names: tuple[str, ...] = ("oil", "mnist")) -> pd.DataFrame:
    """Warm fits with and without their refits, and the picture beside openTSNE's defaults."""
    from openTSNE import TSNE as OpenTSNE

    OpenTSNE(n_iter=1).fit(components(table("oil")[0]))  # which imports what it needs
    results = {}
    for n_dims, name in product((None, 2), names):
        values, _ = table(name)
        fit(name, n_dims)  # which compiles
        model = BayesianGPLVM(n_dims, random_state=0)
        results[n_dims or "default", name] = {
            "fit without refits": seconds(without_refits(model).fit, values),
            "fit": seconds(model.fit, values),
            "picture": seconds(project, model),
            "openTSNE": np.nan if n_dims else seconds(OpenTSNE(random_state=0).fit, components(values)),
        }
    return pd.DataFrame(results).T


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pictures, gaps, refits, prior, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*")
    warnings.simplefilter("ignore")
    for part in parser.parse_args().parts or parts:
        print(f"\n{part}\n{parts[part]().round(3).to_string()}", flush=True)

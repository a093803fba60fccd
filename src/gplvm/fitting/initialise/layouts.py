"""Quick classical embeddings, each a guess at the leading latent coordinates of a complete table."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd, svd_flip

from gplvm.data.landmarks import landmarks

_LANDMARKS = 100


def pca(values: np.ndarray, n_dims: int) -> np.ndarray:
    """Principal component scores: at most `n_dims` of them."""
    centred = values - values.mean(0)
    if min(values.shape) > 10 * n_dims + 100:
        u, s, _ = randomized_svd(centred, n_dims, random_state=0)
    else:
        u, s, vt = np.linalg.svd(centred, full_matrices=False)
        u = svd_flip(u, vt)[0]
    return (u * s)[:, :n_dims]


def isomap(values: np.ndarray, n_dims: int, neighbours: int, seed: int) -> np.ndarray:
    """Landmark Isomap (de Silva and Tenenbaum, 2003), which unrolls what PCA would fold onto itself."""
    sources = np.random.default_rng(seed).permutation(len(values))[:_LANDMARKS]
    squared = dijkstra(neighbour_graph(values, neighbours), directed=False, indices=sources).T ** 2
    scores = pca(squared - squared.mean(1, keepdims=True), n_dims)
    return scores / np.sqrt(scores.std(0) + 1e-12)  # classical scaling takes the root of each eigenvalue


def neighbour_graph(values: np.ndarray, neighbours: int) -> csr_array:
    """The distances from each row to its nearest others, with the shortest links that join any islands."""
    distances = cdist(values, values) + 1e-9  # a zero would mean no edge
    k = min(neighbours, max(len(values) // 5, 1))
    # In a dense graph SciPy would take the tiny distances between repeated rows for missing edges.
    graph = distances * (distances <= np.partition(distances, k, axis=1)[:, k, None])
    _, island = connected_components(csr_array(graph), directed=False)
    while (joined := island == island[0]).sum() < len(values):
        inside, outside = np.flatnonzero(joined), np.flatnonzero(~joined)
        i, j = np.unravel_index(distances[np.ix_(inside, outside)].argmin(), (len(inside), len(outside)))
        graph[inside[i], outside[j]] = distances[inside[i], outside[j]]
        island[island == island[outside[j]]] = island[0]
    return csr_array(graph)


def tsne(values: np.ndarray, n_dims: int, seed: int) -> np.ndarray:
    """t-SNE (van der Maaten and Hinton, 2008), which keeps many clusters apart in few dimensions."""
    from sklearn.manifold import TSNE  # slow to import, and most fits do without it

    perplexity = min(30, (len(values) - 1) / 3)
    model = TSNE(min(n_dims, 2), perplexity=perplexity, max_iter=400, random_state=seed)
    return pca(model.fit_transform(values).astype(float), n_dims)


def predicted(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's targets as the other rows would predict them, by kernel ridge regression."""
    squared = cdist(values, values, "sqeuclidean")
    eigenvalues, vectors = np.linalg.eigh(np.exp(-squared / (squared.mean() + 1e-300)))
    centred = targets - targets.mean(0)

    def misses(ridge: float) -> np.ndarray:
        scaled = vectors / (eigenvalues + ridge)
        return scaled @ (vectors.T @ centred) / (scaled * vectors).sum(1, keepdims=True)

    return targets - min(map(misses, 10.0 ** np.arange(-2, 2)), key=np.linalg.norm)


def residuals(values: np.ndarray, coordinates: np.ndarray, seed: int) -> np.ndarray:
    """What a smooth function of the coordinates leaves unexplained."""
    if not coordinates.shape[1]:
        return values
    scaled = coordinates / (coordinates.std(0) + 1e-12)
    centres = scaled[landmarks(scaled, min(50, max(len(values) // 5, 1)), seed)]
    features = np.column_stack([np.exp(-cdist(scaled, centres, "sqeuclidean") / 2), scaled, np.ones(len(values))])
    ridge = 1e-2 * np.eye(features.shape[1])
    return values - features @ np.linalg.solve(features.T @ features + ridge, features.T @ values)

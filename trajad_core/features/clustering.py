"""Clustering that both the diagnostic points and the detectors use."""

import warnings

import numpy as np

from trajad_core.progress import Progress, silent

BLOCK_CELLS = 2_000_000  # distances held at once
SOM_EPOCHS = 20


def subsample(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]


def nearest(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The index of each row's nearest centre."""
    half_norms = 0.5 * np.einsum("ij,ij->i", centres, centres)
    block = max(1, BLOCK_CELLS // len(centres))
    found = np.empty(len(rows), np.intp)
    for start in range(0, len(rows), block):
        closeness = rows[start : start + block] @ centres.T
        closeness -= half_norms
        found[start : start + block] = closeness.argmax(axis=1)
    return found


def kmeans_centres(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # repeated rows give repeated centres, which is harmless
        return KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(rows).cluster_centers_


def som_centres(rows: np.ndarray, count: int, seed: int, progress: Progress = silent) -> np.ndarray:
    """Kohonen's batch self-organising map, on a near-square lattice of `count` nodes."""
    from scipy.sparse import csr_array

    width = int(np.ceil(np.sqrt(count)))
    lattice = np.column_stack(np.divmod(np.arange(count), width))
    lattice_gap2 = ((lattice[:, None] - lattice) ** 2).sum(axis=2)
    rng = np.random.default_rng(seed)
    nodes = rows[rng.choice(len(rows), count, replace=len(rows) < count)]
    each = np.arange(len(rows))
    # The neighbourhood shrinks from half the lattice, which orders the map, to a single node.
    for epoch, radius in enumerate(np.geomspace(max(width / 2, 1), 0.25, SOM_EPOCHS)):
        progress(epoch / SOM_EPOCHS, "Fitting the self-organising map")
        winner = nearest(rows, nodes)
        members = csr_array((np.ones(len(rows), rows.dtype), (winner, each)), shape=(count, len(rows)))
        pull = np.exp(np.maximum(-lattice_gap2 / (2 * radius**2), -200))
        wins = np.bincount(winner, minlength=count)
        nodes = (pull @ (members @ rows) / (pull @ wins)[:, None]).astype(rows.dtype)
        if radius < 0.5 and epoch < SOM_EPOCHS - 3:
            # A node stranded between two routes wins nothing, and its neighbours no longer pull it.
            nodes[wins == 0] = rows[rng.integers(len(rows), size=(wins == 0).sum())]
    return nodes

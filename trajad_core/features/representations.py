"""The paper's vectors: the six diagnostic point distributions (DPDs), and what is measured at the points."""

import warnings
from collections.abc import Callable

import numpy as np

from trajad_core import ragged
from trajad_core.computing import in_threads
from trajad_core.errors import TrajadError
from trajad_core.features.choices import DPDS, Encoding
from trajad_core.features.clustering import kmeans_centres, som_centres, subsample
from trajad_core.features.points import Points, course_columns

DRAWS = 100  # random populations that REGULAR(N) chooses from
SAMPLE_PER_POINT = 20  # traffic points per diagnostic point that the clustering DPDs are fitted on
MIN_SAMPLE = 4000
CLUSTERED = ("gmm", "kmeans", "som")


def place(encoding: Encoding, traffic: np.ndarray, seed: int) -> np.ndarray:
    """A row per diagnostic point. Only the CLUSTERED DPDs read `traffic`, the training points."""
    rng = np.random.default_rng(seed)
    match encoding.dpd:
        case "regular":
            return grid(encoding.k)
        case "rand":
            return _uniform(encoding, rng)
        case "regular-n":
            spacing = encoding.k ** (-1 / encoding.dims)
            draws = (_uniform(encoding, rng) for _ in range(DRAWS))
            return min(draws, key=lambda draw: abs(neighbour_distance(draw) - spacing))
    return _cluster_centres(encoding, traffic, seed)


def grid(k: int) -> np.ndarray:
    """The cell centres of the square grid whose size is nearest to `k`, row by row from the south-west."""
    side = min(int(k**0.5), int(k**0.5) + 1, key=lambda side: abs(side**2 - k))
    north, east = np.divmod(np.arange(side**2), side)
    return (np.column_stack([east, north]) + 0.5) / side


def neighbour_distance(points: np.ndarray) -> float:
    """The mean distance to the nearest neighbour."""
    from scipy.spatial import KDTree

    return float(KDTree(points).query(points, k=2)[0][:, 1].mean())


def _uniform(encoding: Encoding, rng: np.random.Generator) -> np.ndarray:
    drawn = rng.random((encoding.k, encoding.dims))
    return drawn if encoding.dims == 2 else np.column_stack([drawn[:, :3], *course_columns(drawn[:, 3])])


def _cluster_centres(encoding: Encoding, traffic: np.ndarray, seed: int) -> np.ndarray:
    sample = subsample(traffic, max(MIN_SAMPLE, SAMPLE_PER_POINT * encoding.k), seed)
    sample = sample[(np.abs(sample[:, :2] - 0.5) <= 0.5).all(axis=1)]  # strays beyond the area get no point
    if len(sample) < encoding.k:
        raise TrajadError(
            f"{DPDS[encoding.dpd][0]} cannot place {encoding.k} diagnostic points on {len(sample)} "
            "traffic points. Lower K, or choose REGULAR, RAND or REGULAR(N)."
        )
    fit = {"kmeans": kmeans_centres, "som": som_centres, "gmm": _mixture_centres}[encoding.dpd]
    centres = fit(sample, encoding.k, seed)
    if encoding.dims == 4:  # an average of courses falls inside the circle: put it back on it
        turns = np.arctan2(centres[:, 3] - 0.5, centres[:, 4] - 0.5) / (2 * np.pi)
        centres[:, 3:] = np.column_stack(course_columns(turns))
    return centres


def _mixture_centres(sample: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(
        count, covariance_type="diag", init_params="k-means++", reg_covar=1e-5, max_iter=10, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):  # the centres settle long before the likelihood does
        return mixture.fit(sample).means_


# SIMP, DIST, GAUSS and PROB: the paper's equations 4 to 7, one row of K values per trajectory.

ROWS_PER_TASK = 64
PROB_CELLS = 100_000  # exponents held at once, so that they stay in the processor's cache


def represent(points: Points, diagnostic: np.ndarray, representation: str, sigma: float) -> np.ndarray:
    if representation == "simp" and np.array_equal(diagnostic, grid(len(diagnostic))):
        return _simp_on_grid(points, round(len(diagnostic) ** 0.5))
    from trajad_core.features import kernels  # numba takes a third of a second to import

    if representation == "simp":
        return _in_threads(kernels.mark_nearest, points, diagnostic)
    if representation == "prob":
        return _in_threads(lambda *task: _mean_bell(sigma, *task), points, diagnostic)
    dist = _in_threads(kernels.least_gaps, points, diagnostic)
    return dist if representation == "dist" else gauss_of(dist, sigma)


def gauss_of(dist: np.ndarray, sigma: float) -> np.ndarray:
    exponent = np.square(dist)
    exponent *= np.float32(-0.5 / sigma**2)
    return np.exp(np.maximum(exponent, -80, out=exponent), out=exponent)


def _in_threads(fill: Callable[..., None], points: Points, diagnostic: np.ndarray) -> np.ndarray:
    out = np.zeros((len(points), len(diagnostic)), np.float32)
    columns = tuple(np.array(diagnostic.T, np.float64, order="C"))

    def task(row: int) -> None:
        end = row + ROWS_PER_TASK
        fill(points.values, points.offsets[row : end + 1], columns, out[row:end])

    list(in_threads(task, range(0, len(points), ROWS_PER_TASK)))
    return out


def _mean_bell(
    sigma: float, values: np.ndarray, offsets: np.ndarray, columns: tuple[np.ndarray, ...], out: np.ndarray
) -> None:
    from trajad_core.features.kernels import exponents

    block = max(1, PROB_CELLS // out.shape[1])
    scratch = np.empty((block, out.shape[1]), np.float32)
    for row, total in enumerate(out):
        for start in range(offsets[row], offsets[row + 1], block):
            some = values[start : min(start + block, offsets[row + 1])]
            bells = scratch[: len(some)]
            exponents(some, columns, -0.5 / sigma**2, bells)
            total += np.exp(bells, out=bells).sum(axis=0)  # NumPy's exp is vectorised and numba's is not
    out /= np.diff(offsets)[:, None]


def _simp_on_grid(points: Points, side: int) -> np.ndarray:
    """On a grid the nearest diagnostic point is the cell a point falls in; on an edge, both cells."""
    out = np.zeros((len(points), side, side), np.float32)
    scaled = points.values * side
    owner = ragged.owners(points.offsets)
    cell = np.clip(scaled, 0, side - 1).astype(np.intp)
    out[owner, cell[:, 1], cell[:, 0]] = 1
    on_edge = np.flatnonzero(scaled == cell) // 2
    upper, lower = cell[on_edge], np.clip(np.ceil(scaled[on_edge]) - 1, 0, side - 1).astype(np.intp)
    for east, north in ((lower, upper), (upper, lower), (lower, lower)):
        out[owner[on_edge], north[:, 1], east[:, 0]] = 1
    return out.reshape(len(points), side**2)

"""The paper's building blocks beside the libraries an analyst would otherwise use."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from minisom import MiniSom
from pyod.models.auto_encoder import AutoEncoder as PeerAutoEncoder
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from benchmarks import traffic
from benchmarks.measuring import best_of, print_table
from trajad_core import ragged
from trajad_core.ais.loading import load
from trajad_core.detectors.autoencoder import AutoEncoder
from trajad_core.features.choices import Encoding
from trajad_core.features.clustering import nearest, som_centres
from trajad_core.features.points import Points
from trajad_core.features.representations import grid, represent
from trajad_core.features.views import Features, Space

K, SIGMA = 400, 0.1
Row = tuple[str, str, str, str, str, str]


def representations(features: Features) -> Iterator[Row]:
    tracks, diagnostic = features.trajectories, grid(K)
    values = np.column_stack(features.space.scaling.area.scale(tracks.lat, tracks.lon))
    values += 1e-9  # off the grid's edges, where equation 4 marks both cells and a KD-tree only one
    points = Points(tracks.offsets, tracks.time_s, values)

    def with_cdist(reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.array([reduce(cdist(values[tracks.span(row)], diagnostic)) for row in range(len(tracks))])

    def with_tree() -> np.ndarray:
        barcodes = np.zeros((len(tracks), K))
        barcodes[ragged.owners(tracks.offsets), KDTree(diagnostic).query(values)[1]] = 1
        return barcodes

    def bell(gap: np.ndarray) -> np.ndarray:
        return np.exp(gap**2 / (-2 * SIGMA**2))

    peers: dict[str, tuple[str, Callable[[], np.ndarray]]] = {
        "dist": ("SciPy `cdist`", partial(with_cdist, lambda gaps: gaps.min(axis=0))),
        "gauss": ("SciPy `cdist`", partial(with_cdist, lambda gaps: bell(gaps.min(axis=0)))),
        "prob": ("SciPy `cdist`", partial(with_cdist, lambda gaps: bell(gaps).mean(axis=0))),
        "simp": ("SciPy `KDTree`", with_tree),
    }
    for name, (peer, theirs) in peers.items():
        ours = partial(represent, points, diagnostic, name, SIGMA)
        agreement = f"{(np.abs(ours() - theirs()) > 1e-5).sum()} entries differ"
        yield _row(f"{name.upper()}, {len(values):,} fixes", best_of(ours), peer, best_of(theirs), agreement)


def auto_encoder(training: Features, unseen: Features) -> Row:
    """Both have the layers 400-100-400. PyOD's loses only the options that raise its error."""
    import torch

    ours, epochs = AutoEncoder(), 50_000 // len(training)  # PyOD's default 10 are too few for 500
    theirs = PeerAutoEncoder(
        hidden_neuron_list=[100],
        epoch_num=epochs,
        preprocessing=False,
        batch_norm=False,
        dropout_rate=0,
        verbose=0,
    )
    their_s = best_of(lambda: theirs.fit(training.vectors), 2)
    our_s = best_of(lambda: ours.fit(training), 2)
    with torch.no_grad():
        rebuilt = theirs.model(torch.from_numpy(unseen.vectors)).numpy()
    errors = ours.score(unseen).mean(), np.linalg.norm(rebuilt - unseen.vectors, axis=1).mean()
    work = f"Auto-encoder fit, {len(training):,} trajectories"
    return _row(
        work, our_s, f"PyOD, {epochs} epochs", their_s, "held-out error {:.2f} against {:.2f}".format(*errors)
    )


def som(training: Features, unseen: Features) -> Row:
    rows, side = training.vectors, 10

    def theirs() -> np.ndarray:
        peer = MiniSom(side, side, K, random_seed=0)
        peer.random_weights_init(rows)
        peer.train(rows, 5, use_epochs=True, random_order=True)
        return peer.get_weights().reshape(-1, K)

    ours = partial(som_centres, rows, side**2, 0)
    errors = [
        np.linalg.norm(unseen.vectors - nodes[nearest(unseen.vectors, nodes)], axis=1).mean()
        for nodes in (ours(), theirs())
    ]
    check = "held-out error {:.2f} against {:.2f}".format(*errors)
    return _row(
        f"SOM fit, {len(rows):,} trajectories", best_of(ours), "MiniSom, 5 epochs", best_of(theirs, 1), check
    )


def _row(work: str, our_s: float, peer: str, their_s: float, check: str) -> Row:
    return work, f"{our_s:.3f} s", peer, f"{their_s:.3f} s", f"{their_s / our_s:.1f}×", check


def rows() -> Iterator[Row]:
    trajectories = load(traffic.reports(6000)).trajectories
    features = Features(trajectories, Space.fit(trajectories, Encoding(), seed=0))
    shuffled = np.random.default_rng(0).permutation(len(features))
    yield from representations(features.take(shuffled[:5000]))
    for fit in (auto_encoder, som):
        for count in (500, 5000):
            yield fit(features.take(shuffled[:count]), features.take(shuffled[5000:]))


def main() -> None:
    print_table(["Work, K=400", "trajad", "Peer", "Peer's time", "Faster", "Check"], rows())


if __name__ == "__main__":
    main()

"""How well each detector finds simulated manoeuvres: on the samples, or on the files given.

Each third of the ships is held out in turn, and its real trajectories are ranked against altered copies.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from sklearn.metrics import roc_auc_score

from benchmarks.measuring import print_table
from trajad_core import geo
from trajad_core.ais.loading import load
from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration.manoeuvres import KINDS, Planted, plant
from trajad_core.detectors.catalogue import title
from trajad_core.detectors.contract import Findings
from trajad_core.features.choices import PAPER_BEST
from trajad_core.features.views import Features
from trajad_core.model import ensemble
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.samples import SAMPLES

FALSE_ALARMS = (0.05, 0.025, 0.01)
PLANTED_PER_KIND = 50
PEER_POINTS = 32
FOLDS = 3
LINE_UPS = [Settings(("habits", "ae", "gmm", "kmeans")), Settings(("ae", "lstm"), PAPER_BEST[3])]

Scores = list[np.ndarray]  # of the real trajectories, and then of each kind


def peer_vectors(trajectories: Trajectories, lon_centre: float) -> np.ndarray:
    """Positions and velocities at evenly spaced times: the usual way to give a track to a general tool."""
    radians = np.radians(trajectories.cog_deg)
    columns = [trajectories.lat, geo.wrap_deg(trajectories.lon - lon_centre)]
    columns += [trajectories.sog_kn * np.sin(radians), trajectories.sog_kn * np.cos(radians)]
    vectors = []
    for span in map(trajectories.span, range(len(trajectories))):
        time_s = trajectories.time_s[span]
        even_s = np.linspace(time_s[0], time_s[-1], PEER_POINTS)
        vectors.append(np.concatenate([np.interp(even_s, time_s, column[span]) for column in columns]))
    return np.array(vectors)


def peers(taught: Trajectories, tests: list[Trajectories]) -> Iterator[tuple[str, Scores]]:
    known, *unknown = (peer_vectors(each, geo.mean_lon(taught.lon)) for each in (taught, *tests))
    centre, spread = known.mean(axis=0), known.std(axis=0) + 1e-9
    for name, peer in {"KNN": KNN(), "LOF": LOF(), "isolation forest": IForest(random_state=0)}.items():
        peer.fit((known - centre) / spread)
        yield f"PyOD {name}", [peer.decision_function((each - centre) / spread) for each in unknown]


def overlap(found: Findings, planted: Planted) -> np.ndarray:
    """Intersection over union of the highlighted stretch and the planted one."""
    starts_s = np.sort([found.odd_start_s, planted.odd_start_s], axis=0)
    ends_s = np.sort([found.odd_end_s, planted.odd_end_s], axis=0)
    return np.maximum(ends_s[0] - starts_s[1], 0) / (ends_s[1] - starts_s[0])


def figures(scores: Scores, overlaps: Scores | None = None) -> list[float]:
    """ROC-AUC, the share caught at each of FALSE_ALARMS and, if given, the overlap in caught cases."""
    real, *odd = scores
    caught = [[each > np.quantile(real, 1 - share) for each in odd] for share in FALSE_ALARMS]
    auc = [roc_auc_score(np.arange(len(real) + len(each)) >= len(real), np.r_[real, each]) for each in odd]
    where = [np.median(np.concatenate(overlaps)[np.concatenate(caught[0])])] if overlaps else []
    return [np.mean(auc), *(np.mean([each.mean() for each in kinds]) for kinds in caught), *where]


def contest(
    taught: Trajectories, real: Trajectories, line_ups: list[Settings]
) -> Iterator[tuple[str, list[float]]]:
    rng = np.random.default_rng(0)
    planted = [plant(real.take(rng.permutation(len(real))[:PLANTED_PER_KIND]), kind) for kind in KINDS]
    planted = [each for each in planted if len(each.trajectories)]
    tests = [real, *(each.trajectories for each in planted)]

    scores, calibrations, titles = {}, {}, []
    for settings in line_ups:
        model = train(taught, settings).model
        features = [Features(each, model.space) for each in tests]
        for name in settings.detectors:
            label = Settings((name,), settings.encoding).title
            found = [model.detectors[name].explain(each) for each in features]
            scores[label], calibrations[label] = [each.score for each in found], model.calibrations[name]
            titles.append(label)
            yield label, figures(scores[label], list(map(overlap, found[1:], planted)))
    ours = title("habits")
    for other in titles[1:]:
        pairs = ({ours: a, other: b} for a, b in zip(scores[ours], scores[other], strict=True))
        yield f"{ours} + {other}", figures([ensemble.combine_scores(pair, calibrations) for pair in pairs])
    for label, peer_scores in peers(taught, tests):
        yield label, figures(peer_scores)


def rows(trajectories: Trajectories, line_ups: list[Settings] = LINE_UPS) -> Iterator[list[str]]:
    ships, ship = np.unique(trajectories.table["mmsi"], return_inverse=True)
    fold = np.random.default_rng(0).permutation(len(ships))[ship] % FOLDS
    results = [
        dict(
            contest(
                trajectories.take(np.flatnonzero(~held)), trajectories.take(np.flatnonzero(held)), line_ups
            )
        )
        for held in fold == np.arange(FOLDS)[:, None]
    ]
    for label in results[0]:
        auc, *rest = np.mean([each[label] for each in results], axis=0)
        caught, where = rest[: len(FALSE_ALARMS)], rest[len(FALSE_ALARMS) :]
        yield [label, f"{auc:.3f}", *(f"{each:.0%}" for each in caught), f"{where[0]:.2f}" if where else ""]


def main(paths: list[str] | None = None) -> None:
    files = {Path(path).stem: Path(path) for path in paths or []}
    for name, path in (files or {sample.title: sample.path for sample in SAMPLES.values()}).items():
        caught = [f"Caught at {share:.1%}" for share in FALSE_ALARMS]
        print_table([name, "ROC-AUC", *caught, "Overlap"], rows(load([path]).trajectories))


if __name__ == "__main__":
    main(sys.argv[1:])

"""Several detectors: as one, and where they agree.

As one, they score by the harmonic mean of how rare each finds a trajectory. Detectors see different things,
so the one that is alarmed must not be outvoted by those that are blind to it; agreement still counts for more
than one voice.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from trajad_core.calibration.thresholds import Calibration
from trajad_core.detectors.contract import Findings


def _rarities(scores: Mapping[str, np.ndarray], calibrations: Mapping[str, Calibration]) -> np.ndarray:
    return np.array([calibrations[name].rarity(score) for name, score in scores.items()])


def _pooled(rarity: np.ndarray) -> np.ndarray:
    return (np.logaddexp.reduce(rarity * np.log(10), axis=0) - np.log(len(rarity))) / np.log(10)


def combine_scores(scores: Mapping[str, np.ndarray], calibrations: Mapping[str, Calibration]) -> np.ndarray:
    return _pooled(_rarities(scores, calibrations))


def combine(findings: Mapping[str, Findings], calibrations: Mapping[str, Calibration]) -> Findings:
    """Where and why come from the detector that finds the trajectory rarest."""
    rarity = _rarities({name: found.score for name, found in findings.items()}, calibrations)
    members, loudest = list(findings.values()), rarity.argmax(axis=0)
    names = dict.fromkeys(name for found in members for name in found.figures)
    return Findings(
        _pooled(rarity),
        np.choose(loudest, [found.odd_start_s for found in members]),
        np.choose(loudest, [found.odd_end_s for found in members]),
        [members[member].reason[row] for row, member in enumerate(loudest)],
        [members[member].sign[row] for row, member in enumerate(loudest)],
        {name: np.choose(loudest, [found.figures.get(name, np.nan) for found in members]) for name in names},
    )


# Where trained detectors agree, and what only one of them flags.
#
# Each function takes two or more `Run.table`s of the same trajectories, by the detectors' labels.

Opinions = Mapping[str, pl.DataFrame]


def rank_agreement(opinions: Opinions) -> np.ndarray:
    """Spearman's correlation of each pair; NaN beside a detector whose scores are all equal."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.corrcoef([table["score"].rank().to_numpy() for table in opinions.values()])


def _flags(opinions: Opinions) -> np.ndarray:
    return np.array([table["flagged"].to_numpy() for table in opinions.values()], np.int64)


def flagged_by_both(opinions: Opinions) -> np.ndarray:
    """For each pair. The diagonal is what each flags in all."""
    return _flags(opinions) @ _flags(opinions).T


def flagged_by_one(opinions: Opinions) -> pl.DataFrame:
    """The trajectories that exactly one detector flags, with that detector's reason, rarest first."""
    alone = pl.Series(_flags(opinions).sum(axis=0) == 1)
    found = pl.concat(
        table.filter(alone, "flagged").with_columns(detector=pl.lit(label))
        for label, table in opinions.items()
    )
    columns = ("detector", "trajectory_id", "mmsi", "name", "start", "p_value", "reason")
    return found.select(columns).sort("p_value", maintain_order=True)

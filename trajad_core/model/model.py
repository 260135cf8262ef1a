"""A trained model, and the scores it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import Trajectories, as_times
from trajad_core.calibration.folds import Folded
from trajad_core.calibration.random_tracks import RandomRoutes
from trajad_core.calibration.thresholds import REVIEW_SHARE, Calibration, flagged
from trajad_core.detectors.catalogue import DETECTORS, ENSEMBLE, title
from trajad_core.detectors.contract import UNFINISHED, Findings
from trajad_core.detectors.fixes import first_fix_from
from trajad_core.detectors.vector import STRONG, VectorDetector
from trajad_core.errors import TrajadError
from trajad_core.features.points import MOST_STRAYS, MOSTLY_OUTSIDE
from trajad_core.features.views import Features, Space
from trajad_core.model import ensemble
from trajad_core.model.settings import Settings
from trajad_core.progress import Progress, silent
from trajad_core.words import count_text, score_text

MOST_FLAGGED_BY_DEFAULT = 0.5  # what most of the training traffic does is not odd
MANY_FLAGGED = 0.15  # of the training traffic: more than anyone would review
FEWEST_TO_TRUST = round(1 / REVIEW_SHARE)  # trajectories: with fewer, not one is within the share to review
TIME_COLUMNS = ("start", "end", "odd_start", "odd_end")
SCORE_COLUMNS = ("outside_share", "p_value", "reason", "odd_start", "odd_end")  # written beside the score


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Fitted detectors, with what their scores mean. `score` applies it and `save` writes it."""

    settings: Settings
    space: Space
    detectors: dict[str, Folded]
    calibrations: dict[str, Calibration]  # one per detector and, with several, ENSEMBLE
    chosen: str  # the one that `score` uses unless told otherwise
    tuned: dict[str, float] = field(default_factory=dict)  # thresholds that the analyst has set
    segmentation: dict[str, Any] = field(default_factory=dict)  # how the training data was split
    routes: RandomRoutes | None = None  # of the random trajectories that it was calibrated on
    tracks: Trajectories | None = None  # what it keeps of the training traffic
    refit_notes: tuple[str, ...] = ()
    # The calibrations in its file that a refit replaced when it was opened. Empty if the file is up to date.
    replaced: dict[str, Calibration] = field(default_factory=dict)

    def __repr__(self) -> str:
        learnt = count_text(self.training_count, "trajectory", "trajectories")
        return (
            f"<Model: {self.settings.title}, trained on {learnt}, threshold {score_text(self.threshold())}>"
        )

    @property
    def names(self) -> list[str]:
        return list(self.calibrations)

    @property
    def training_count(self) -> int:
        return max(len(each.real) for each in self.calibrations.values())

    @property
    def notes(self) -> list[str]:
        """What to tell whoever uses this model, in sentences. Usually nothing."""
        notes = list(self.refit_notes)
        share = flagged(self.calibrations[self.chosen].real, self.threshold()).mean()
        if self.training_count < FEWEST_TO_TRUST:
            notes.append(
                f"This model learnt from only {self.training_count} trajectories, so much ordinary traffic "
                f"will be new to it and may be flagged. Train on {FEWEST_TO_TRUST} or more."
            )
        elif self.chosen not in self.tuned and share > MANY_FLAGGED:
            notes.append(
                f"The default threshold flags {share:.0%} of the training traffic, because this detector "
                "finds much of it as odd as a random track. Raise the threshold, or use Local habits."
            )
        return notes

    def save(self, path: Path | str) -> None:
        """Write one `.trajad` file, with the chosen detector and the tuned thresholds."""
        from trajad_core.model import file  # which imports this module

        file.save(self, path)

    def default_threshold(self, name: str) -> float:
        """The paper's rule for the paper's detectors. It flags too much with ours, which start at a share."""
        calibration = self.calibrations[name]
        members = self.settings.detectors if name == ENSEMBLE else (name,)
        ours = any(DETECTORS[member].reads == "trajectories" for member in members)
        by_rule = calibration.share_threshold(REVIEW_SHARE) if ours else calibration.random_threshold
        return max(by_rule, calibration.lowest_threshold_within(MOST_FLAGGED_BY_DEFAULT))

    def threshold(self, name: str | None = None) -> float:
        """The threshold in force: the tuned one, or else the default."""
        name = name or self.chosen
        return self.tuned[name] if name in self.tuned else self.default_threshold(name)

    def with_tuning(self, chosen: str, tuned: Mapping[str, float]) -> Model:
        """This model with a detector and thresholds that are kept elsewhere, as a workspace keeps them."""
        return replace(self, chosen=chosen, tuned=dict(tuned))

    def carried_over(self, tuned: Mapping[str, float]) -> dict[str, float]:
        """Thresholds that were tuned before the refit, as those that flag the same share after it."""
        return {
            name: self.calibrations[name].matching(self.replaced[name], threshold)
            if name in self.replaced
            else threshold
            for name, threshold in tuned.items()
        }

    def with_threshold(self, name: str, threshold: float | None = None) -> Model:
        """This model, set to score with that detector, and at that threshold if one is given."""
        if name not in self.names:
            raise TrajadError(f'This model has no detector "{name}". It has: {", ".join(self.names)}.')
        if threshold is None:
            return replace(self, chosen=name)
        if not np.isfinite(threshold):
            raise TrajadError(f"The threshold must be a number, not {threshold}.")
        return replace(self, chosen=name, tuned=self.tuned | {name: float(threshold)})

    def random_trajectories(self) -> Trajectories:
        """The ones it was calibrated on, in the order of `Calibration.random`."""
        if self.routes is None:
            raise TrajadError("This model was trained for its scores only, without random trajectories.")
        return self.routes.sailed(self.space.scaling)

    def score(self, trajectories: Trajectories, progress: Progress = silent) -> pl.DataFrame:
        """One row per trajectory, from the chosen detector at its threshold."""
        return self.assess(trajectories, progress).table()

    def assess(
        self, trajectories: Trajectories, progress: Progress = silent, unfinished: np.ndarray | None = None
    ) -> Run:
        """Every detector's opinion of every trajectory.

        Mark in `unfinished` the voyages that are still under way. Their newest miles are no arrival, and
        count in full.
        """
        self.settings.check(trajectories.timed)
        if not len(trajectories):
            raise TrajadError("There is no trajectory to score: no ship in this data moves for long enough.")
        table = trajectories.table
        if unfinished is not None:
            table = table.with_columns(pl.Series(UNFINISHED, unfinished, pl.Boolean))
        features = Features(replace(trajectories, table=table), self.space)
        findings = {}
        for done, (name, detector) in enumerate(self.detectors.items()):
            progress(done / len(self.detectors), f"Scoring with {DETECTORS[name].title}")
            findings[name] = detector.explain(features)
        return self.run_of(trajectories, findings)

    def surprise(self, name: str, trajectory: Trajectories) -> np.ndarray | None:
        """For one trajectory, the diagnostic points that carry its score; None if the detector has none.

        Up to 1 where it passes a point that similar traffic avoids, down to -1 for the reverse, else 0.
        """
        if name not in self.detectors:
            return None
        features = Features(trajectory, self.space)
        detector, _ = next(self.detectors[name].shares(features))
        if not isinstance(detector, VectorDetector):
            return None
        surprise = detector.surprise(features)[1][0]
        surprise = surprise / max(np.abs(surprise).max(), 1e-30)
        return np.where(np.abs(surprise) > STRONG, surprise, 0)

    def run_of(self, trajectories: Trajectories, findings: Mapping[str, Findings]) -> Run:
        if ENSEMBLE in self.calibrations:
            findings = {ENSEMBLE: ensemble.combine(findings, self.calibrations), **findings}
        outside_share = self.space.scaling.area.outside_share(trajectories)
        scores = {
            name: self._scores(name, trajectories, found, outside_share) for name, found in findings.items()
        }
        return Run(self, trajectories, scores)

    def _scores(
        self, name: str, trajectories: Trajectories, found: Findings, outside_share: np.ndarray
    ) -> pl.DataFrame:
        calibration, outside = self.calibrations[name], outside_share > MOSTLY_OUTSIDE
        # Far from all diagnostic points a vector can look tame, so the unknown ranks with the oddest.
        oddest = max(calibration.real.max(), self.default_threshold(name))
        score = np.where(outside, np.maximum(found.score, oddest), found.score)
        reason, sign = list(found.reason), list(found.sign)
        whole = "time" if trajectories.timed else "track"
        for row in np.flatnonzero(outside):
            reason[row] = f"Outside the model's area for {outside_share[row]:.0%} of its {whole}"
            sign[row] = "outside"
        start = first_fix_from(trajectories, found.odd_start_s)
        own = (
            self.detectors[name].copies[0].rarity(score, calibration.real) if name in self.detectors else None
        )
        # Nothing is known to be rare where nothing is known.
        rarity = np.where(outside, 0, calibration.rarity(score) if own is None else own)
        figures = {
            "score": score,
            "outside_share": outside_share,
            "duration_s": found.odd_end_s - found.odd_start_s,
        }
        return pl.DataFrame(
            {
                "score": score,
                "outside_share": outside_share,
                "p_value": calibration.p_value(score),
                "reason": pl.Series(reason, dtype=pl.String),
                "odd_start": as_times(found.odd_start_s),
                "odd_end": as_times(found.odd_end_s),
                "odd_lat": trajectories.lat[start],
                "odd_lon": trajectories.lon[start],
                "sign": pl.Series(sign, dtype=pl.String),
                "rarity": rarity,
                "figures": pl.DataFrame(figures | found.figures).to_struct().struct.json_encode(),
            }
        )


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A model's opinion of one set of trajectories."""

    model: Model
    trajectories: Trajectories
    # Per detector, in the trajectories' order: score, SCORE_COLUMNS, the start of the odd stretch (odd_lat,
    # odd_lon), the leading sign, `Detector.rarity`, and the figures behind the reason as a JSON object.
    scores: dict[str, pl.DataFrame]

    def __repr__(self) -> str:
        count = self.flagged(self.model.chosen, self.model.threshold()).sum()
        scored = count_text(len(self.trajectories), "trajectory", "trajectories")
        return f"<Run: {scored}, {count:,} flagged by {title(self.model.chosen)}>"

    def flagged(self, name: str, threshold: float) -> np.ndarray:
        scores = self.scores[name]
        outside = scores["outside_share"].to_numpy() > MOSTLY_OUTSIDE
        return flagged(scores["score"].to_numpy(), threshold) | outside

    def table(self, name: str | None = None, threshold: float | None = None) -> pl.DataFrame:
        """What `trajad score` writes. Without times in the data, the time columns are empty."""
        name = name or self.model.chosen
        is_flagged = self.flagged(name, self.model.threshold(name) if threshold is None else threshold)
        ships, scores = self.trajectories.table, self.scores[name]
        table = ships.select(
            *("trajectory_id", "mmsi", "start", "end", scores["score"], pl.Series("flagged", is_flagged)),
            *(*scores.select(SCORE_COLUMNS), "name", "ship_type"),
        )
        if self.trajectories.timed:
            return table
        return table.with_columns(pl.lit(None, table.schema[time]).alias(time) for time in TIME_COLUMNS)


# Is new traffic still the traffic that a model learnt?

RARE_P = 0.05
TOO_MANY_RARE = 3 * RARE_P


def retrain_advice(scores: pl.DataFrame) -> str | None:
    """From a table of scores: a sentence if a retrain is due, else None."""
    total = len(scores)
    outside = int((scores["outside_share"] > MOSTLY_OUTSIDE).sum())
    if outside > MOST_STRAYS * total:
        return (
            f"A retrain is due: {outside:,} of {total:,} trajectories lie mostly outside the model's area. "
            "Train on traffic from these waters."
        )
    rare = int((scores["p_value"] <= RARE_P).sum())
    chance = total * RARE_P + 4 * (total * RARE_P * (1 - RARE_P)) ** 0.5  # a small file can be unlucky
    if rare > max(TOO_MANY_RARE * total, chance, 4):
        return (
            f"A retrain is due: {rare / total:.0%} of these trajectories are as odd as the oddest "
            f"{RARE_P:.0%} of the training traffic. Either the traffic itself has changed, or the model saw "
            "too little of it."
        )
    return None

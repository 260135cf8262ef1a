"""The detector: the habits of all traffic, and of each ship class that has enough of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from trajad_core.ais.threads import in_threads
from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.contract import Detector, Findings
from trajad_core.detectors.habits import stretches, tuning
from trajad_core.detectors.habits.fleet import Fleet, Judgement, Result
from trajad_core.detectors.habits.motion import Motion
from trajad_core.detectors.habits.resolution import Resolution
from trajad_core.detectors.habits.usual import Usual
from trajad_core.detectors.habits.witnesses import Search
from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent

ALL_TRAFFIC = "all"


@dataclass
class Habits(Detector):
    leaves_own_out: ClassVar[bool] = True
    version: ClassVar[int] = 2

    # Views of `learnt` with their search trees, built when first needed.
    _fleets: dict[str, Fleet] = field(default_factory=dict, init=False, repr=False, compare=False)

    def fit(self, features: Features, progress: Progress = silent) -> None:
        trajectories, table = features.trajectories, features.trajectories.table
        resolution, members = Resolution.of(trajectories), _members(table)
        self.learnt = {name: np.array([value]) for name, value in asdict(resolution).items()}
        self.learnt["timed"], self._fleets = np.array([trajectories.timed]), {}
        progress(0, "Reading how ships move")
        motion = self._motion(features)

        def search_among(rows: np.ndarray) -> Search:
            # A ship of unknown type may be a sister, so it witnesses for every class.
            witnessing = table["ship_type"].is_null().to_numpy().copy()
            witnessing[rows] = True
            probes = np.flatnonzero(np.repeat(witnessing, np.diff(motion.offsets)) & motion.seen)
            return Search.fit(motion, probes, resolution.step_s, self.seed)

        searches = in_threads(search_among, members.values())
        for done, ((name, rows), search) in enumerate(zip(members.items(), searches, strict=True)):
            progress(0.3 + 0.7 * done / len(members), "Learning what ships do where")
            self._fleets[name] = Fleet.fit(motion, rows, search, trajectories.timed, self.seed)
            self.learnt |= self._fleets[name].stored(name)

    def score(self, features: Features) -> np.ndarray:
        score = np.empty(len(features))
        for rows, scores in self._judge(features, lambda _, judgement: judgement.score):
            score[rows] = scores
        return score

    def explain(self, features: Features) -> Findings:
        return Findings.joined(
            self._judge(features, partial(stretches.explain, features.trajectories)), len(features)
        )

    def usual(self, trajectories: Trajectories, row: int) -> Usual:
        """What other ships do along one trajectory."""
        [(_, here)] = self._judge(Features(trajectories.take([row])), lambda _, judgement: judgement.here)
        return Usual.of(here, here.runs.index)

    @property
    def _resolution(self) -> Resolution:
        return Resolution(*(float(self.learnt[each.name][0]) for each in fields(Resolution)))

    def _motion(self, features: Features) -> Motion:
        return features.derived(self._resolution)

    def _judge(
        self, features: Features, read: Callable[[np.ndarray, Judgement], Result]
    ) -> Iterator[tuple[np.ndarray, Result]]:
        trajectories = features.trajectories
        timed = trajectories.timed and bool(self.learnt["timed"][0])
        types = trajectories.table["ship_type"]
        fleet_of = np.array([each if f"{each}/atlas/lat" in self.learnt else ALL_TRAFFIC for each in types])
        for name in np.unique(fleet_of).tolist():
            if name not in self._fleets:
                self._fleets[name] = Fleet.restore(self.learnt, name, self._resolution.step_s)
            yield from self._fleets[name].judge(
                self._motion(features), np.flatnonzero(fleet_of == name), timed, read
            )


def _members(table: pl.DataFrame) -> dict[str, np.ndarray]:
    """The rows of all traffic, and of each class with enough of it."""
    members = {ALL_TRAFFIC: np.arange(len(table))}
    for (ship_type,), rows in table.with_row_index().group_by("ship_type", maintain_order=True):
        enough = len(rows) >= tuning.CLASS_TRAJECTORIES and rows["mmsi"].n_unique() >= tuning.CLASS_SHIPS
        if ship_type and enough and len(rows) < len(table):
            members[ship_type] = rows["index"].to_numpy().astype(np.int64)
    return members

"""The detector: the habits of all traffic, and of each ship class that has enough of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from trajad_core import ragged
from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.contract import Detector, Findings
from trajad_core.detectors.habits.atlas import probes_of
from trajad_core.detectors.habits.batches import Result, in_batches
from trajad_core.detectors.habits.fleet import Fleet, Judgement
from trajad_core.detectors.habits.motion import Motion, step_for
from trajad_core.detectors.habits.usual import Usual
from trajad_core.detectors.habits.witnesses import Search
from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent

ALL_TRAFFIC = "all"
CLASS_TRAJECTORIES, CLASS_SHIPS = 50, 10  # what a class needs to get habits of its own


@dataclass
class Habits(Detector):
    leaves_own_out: ClassVar[bool] = True

    # Views of `learnt` with their search trees, built when first needed.
    _fleets: dict[str, Fleet] = field(default_factory=dict, init=False, repr=False, compare=False)

    def fit(self, features: Features, progress: Progress = silent) -> None:
        trajectories = features.trajectories
        step_s, members = step_for(trajectories), _members(trajectories.table)
        parts, counts = [], []
        for rows, (probes, count) in in_batches(_probes, trajectories, members[ALL_TRAFFIC], step_s):
            progress(0.3 * rows[0] / len(trajectories), "Reading how ships move")
            parts.append(probes)
            counts.append(count)
        probes, owner = pl.concat(parts), ragged.owners(ragged.offsets_of(np.concatenate(counts)))
        self._fleets, self.learnt = {}, {}
        for done, (name, rows) in enumerate(members.items()):
            progress(0.3 + 0.7 * done / len(members), "Learning what ships do where")
            # A ship of unknown type may be a sister, so it witnesses for every class.
            witnessing = trajectories.table["ship_type"].is_null().to_numpy().copy()
            witnessing[rows] = True
            search = Search.fit(probes.filter(witnessing[owner]), step_s, self.seed)
            self._fleets[name] = Fleet.fit(trajectories, rows, search, self.seed)
            self.learnt |= self._fleets[name].stored(name)

    def score(self, features: Features) -> np.ndarray:
        score = np.empty(len(features))
        for rows, scores in self._judge(features.trajectories, Judgement.score):
            score[rows] = scores
        return score

    def explain(self, features: Features) -> Findings:
        return Findings.joined(self._judge(features.trajectories, Judgement.findings), len(features))

    def usual(self, trajectories: Trajectories, row: int) -> Usual:
        """What other ships do along one trajectory."""
        [(_, usual)] = self._judge(
            trajectories.take([row]), lambda one: Usual.of(one.here, one.here.runs.index)
        )
        return usual

    def _judge(
        self, trajectories: Trajectories, read: Callable[[Judgement], Result]
    ) -> Iterator[tuple[np.ndarray, Result]]:
        names = {key.removesuffix("/step_s") for key in self.learnt if key.endswith("/step_s")}
        fleet_of = np.array(
            [each if each in names else ALL_TRAFFIC for each in trajectories.table["ship_type"]]
        )
        for name in np.unique(fleet_of).tolist():
            if name not in self._fleets:
                self._fleets[name] = Fleet.restore(self.learnt, name)
            yield from self._fleets[name].judge(trajectories, np.flatnonzero(fleet_of == name), read)


def _probes(motion: Motion) -> tuple[pl.DataFrame, np.ndarray]:
    return probes_of(motion), motion.runs.counts


def _members(table: pl.DataFrame) -> dict[str, np.ndarray]:
    """The rows of all traffic, and of each class with enough of it."""
    members = {ALL_TRAFFIC: np.arange(len(table))}
    for (ship_type,), rows in table.with_row_index().group_by("ship_type", maintain_order=True):
        enough = len(rows) >= CLASS_TRAJECTORIES and rows["mmsi"].n_unique() >= CLASS_SHIPS
        if ship_type and enough and len(rows) < len(table):
            members[ship_type] = rows["index"].to_numpy().astype(np.int64)
    return members

"""How finely the training traffic was reported. Finer traffic is read as coarsely, or it looks restless."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trajad_core.ais.rounding import unrounded
from trajad_core.ais.threads import in_threads
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.detectors.fixes import durations_s, intervals_s, thinned
from trajad_core.detectors.habits import tuning
from trajad_core.detectors.habits.motion import Motion, read_motion
from trajad_core.detectors.habits.runs import batches_of
from trajad_core.detectors.habits.steps import MINUTE_S

MOST_STEPS_PER_REPORT = 10  # bounds the work
BATCH_STEPS = 50_000  # stays near the processor's cache


@dataclass(frozen=True)
class Resolution:
    step_s: float
    interval_s: float  # between reports
    rounding_deg: float

    @classmethod
    def of(cls, trajectories: Trajectories) -> Resolution:
        """A step is a minute, or longer where voyages are long and their reports far apart."""
        duration_s = np.sort(durations_s(trajectories))
        # Weighted by time, because a few long voyages hold most of the steps.
        typical_s = duration_s[np.searchsorted(np.cumsum(duration_s), duration_s.sum() / 2)]
        shortest_s = duration_s.sum() / (len(trajectories.lat) - len(trajectories)) / MOST_STEPS_PER_REPORT
        interval_s = float(np.median(intervals_s(trajectories)))
        step_s = min(max(typical_s / tuning.STEPS_PER_VOYAGE, shortest_s), interval_s)
        rounding_deg = float(np.quantile(trajectories.table["rounding_deg"], 0.5, method="lower"))
        return cls(MINUTE_S * max(1.0, float(step_s // MINUTE_S)), interval_s, rounding_deg)

    def __call__(self, trajectories: Trajectories) -> Motion:
        """Their motion, read at this resolution."""

        def read(rows: np.ndarray) -> Motion:
            return read_motion(
                self._coarsened(_between(trajectories, rows[0], rows[-1] + 1)), self.step_s, self.interval_s
            )

        batches = batches_of(
            np.arange(len(trajectories)), durations_s(trajectories) / self.step_s + 2, BATCH_STEPS
        )
        return Motion.joined(list(in_threads(read, batches)))

    def _coarsened(self, trajectories: Trajectories) -> Trajectories:
        if self.interval_s > tuning.SPARSE_INTERVAL_S:
            trajectories = thinned(trajectories, self.interval_s)
        finer = trajectories.table["rounding_deg"].to_numpy() < self.rounding_deg
        if not finer.any():
            return trajectories
        given, cell_deg = np.array([trajectories.lat, trajectories.lon]), self.rounding_deg
        lat, lon = np.rint(given / cell_deg) * cell_deg
        lat, lon = np.where(
            finer[trajectories.owner], unrounded(replace(trajectories.steps(), lat=lat, lon=lon)), given
        )
        table = trajectories.table.with_columns(pl.col("rounding_deg").clip(cell_deg))
        return replace(trajectories, table=table, lat=lat, lon=lon)


def _between(trajectories: Trajectories, first: int, end: int) -> Trajectories:
    """As `take` for rows that follow each other, without copying their fixes."""
    offsets = trajectories.offsets[first : end + 1]
    arrays = {name: getattr(trajectories, name)[offsets[0] : offsets[-1]] for name in FIX_ARRAYS}
    return replace(trajectories, table=trajectories.table[first:end], offsets=offsets - offsets[0], **arrays)

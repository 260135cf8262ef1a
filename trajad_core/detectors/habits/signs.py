"""From the cues at each probe to the strength of each sign over a trajectory."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trajad_core.ais.speeds import STOPPED_KN
from trajad_core.detectors.habits import rarity, tuning
from trajad_core.detectors.habits.comparison import Comparison
from trajad_core.detectors.habits.cues import CUES, excuses
from trajad_core.detectors.habits.runs import Runs

NO_NEWS = np.log(2)  # the median surprise
LEAST_SUM = 0.3  # keeps the log of a sign that never shows near the others


@dataclass(frozen=True, eq=False)
class Observed:
    """All that a score needs of a comparison, which is many times larger."""

    runs: Runs
    cues: dict[str, np.ndarray]
    excuses: dict[str, np.ndarray]
    seen: np.ndarray
    weight: np.ndarray
    stopped: np.ndarray
    context: np.ndarray

    @classmethod
    def of(cls, here: Comparison) -> "Observed":
        cues = {name: cue.measure(here) for name, cue in CUES.items()}
        stopped = here.motion.speed_kn < STOPPED_KN
        return cls(
            here.runs, cues, excuses(here), here.motion.seen, here.motion.weight, stopped, here.context()
        )

    def evidence(self, scales: Mapping[str, np.ndarray]) -> np.ndarray:
        """A row per sign and a column per probe."""
        surprise = {
            name: rarity.surprise(values, scales[f"cue/{name}"]) for name, values in self.cues.items()
        }
        for name in (name for name, cue in CUES.items() if cue.reads_course):
            surprise[name][self.stopped] = NO_NEWS
        evidence = np.empty((len(tuning.SIGNS), len(self.seen)), np.float32)
        for row, sign in zip(evidence, tuning.SIGNS.values(), strict=True):
            row[:] = np.mean([surprise[cue] for cue in sign.cues], axis=0) * self.seen
            for excuse in sign.excuses:
                row *= 1 - tuning.EXCUSES[excuse] * self.excuses[excuse]
        return evidence

    def strength(self, evidence: np.ndarray) -> np.ndarray:
        """A row per sign and a column per trajectory: the log of the most that any stretch adds up to."""
        gains = (row - sign.allowance for row, sign in zip(evidence, tuning.SIGNS.values(), strict=True))
        sums = np.array([self.runs.best_sum(each * self.weight, tuning.LONGEST_PROBES) for each in gains])
        return np.log(np.maximum(sums, 0) + LEAST_SUM)

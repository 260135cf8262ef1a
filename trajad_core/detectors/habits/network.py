"""The learnt weights: from the cues at each probe to a trajectory's score, and from that to its rarity.

`python -m benchmarks.habits_weights` learns them, by telling real trajectories from randomly altered copies.
What goes in and what comes out is set against the traffic at hand, so that they carry over to other seas.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit, softmax

from trajad_core import ragged
from trajad_core.detectors.habits.cues import Comparison
from trajad_core.detectors.habits.motion import LONG, MEDIUM, STEPS_PER_PROBE
from trajad_core.detectors.habits.runs import Runs

WEIGHTS_FILE = Path(__file__).with_name("weights.safetensors")  # new ones need a new `Habits.version`
# The ways of being odd that the network tells apart, each with what a reason then speaks of.
WAYS = {
    **dict.fromkeys(("slower", "faster", "halted"), "speed"),
    **dict.fromkeys(("aside", "bent", "backwards"), "route"),
    **dict.fromkeys(("wavering", "steered", "retraced"), "turning"),
}
WINDOWS = (MEDIUM // STEPS_PER_PROBE, LONG // STEPS_PER_PROBE)  # probes to either side that it also sees
HIGH_SHARE = 0.9  # of the traffic sets the scales, so the real anomalies in the rest cannot blunt them
DEFAULT_WEIGHT = 20  # trajectories: what the default scales count for against those of the traffic
RAREST_PER_TRAJECTORY = 10  # a model of n trajectories calls nothing rarer than 1 in so many times n


@cache
def weights() -> dict[str, np.ndarray]:
    # In 32 bits, the last digits of a matrix product vary with the batch that it is computed in.
    return {name: each.astype(np.float64) for name, each in load_file(WEIGHTS_FILE).items()}


def levels_of(values: np.ndarray) -> np.ndarray:
    """A low, the middle and a high value of each column."""
    return np.sort(values.T).T[(np.array([1 - HIGH_SHARE, 1 / 2, HIGH_SHARE]) * len(values)).astype(np.intp)]


def inputs(
    cues: np.ndarray, levels: np.ndarray, circumstances: np.ndarray, least_spread: np.ndarray
) -> np.ndarray:
    """Each cue by how far it lies out in this traffic. Where all ships do alike, a trace is still no news."""
    low, middle, high = levels
    unit = ((high - low + least_spread) / 3).astype(np.float32)
    out = (cues - middle) / unit
    size = np.abs(out)
    arcsinh = np.copysign(np.log(size + np.sqrt(size * size + 1)), out)  # NumPy's takes five times as long
    return np.concatenate([arcsinh.T, circumstances.T]).T


def log_odds(inputs: Any, mean_around: Callable[[Any, int], Any], weights: Mapping[str, Any]) -> Any:
    """For each probe: that it lies in an odd stretch, and then that its trajectory is odd in each of WAYS.

    Takes NumPy's arrays, or PyTorch's while learning.
    """
    first = (inputs @ weights["first"] + weights["first_bias"]).clip(0, None)
    second = first @ weights["second"] + weights["second_bias"]
    for half, of_window in zip(WINDOWS, weights["windows"], strict=True):
        second += mean_around(first[:, : len(of_window)], half) @ of_window
    return second.clip(0, None) @ weights["last"] + weights["last_bias"]


def pooled(of_probes: np.ndarray, seen: np.ndarray, runs: Runs) -> np.ndarray:
    """The log odds of each trajectory, from its mean odds: a long voyage has more chances to look odd."""
    odds = np.add.reduceat(np.exp(of_probes[:, 1:]) * seen[:, None], runs.offsets[:-1]) / runs.counts[:, None]
    return np.log(odds + np.finfo(np.float32).eps)


def way_levels(of_trajectories: np.ndarray, default: np.ndarray) -> np.ndarray:
    """How odd the ordinary traffic is in each way. Where ferries turn round all day, it takes more."""
    count = len(of_trajectories)
    levels = (count * levels_of(of_trajectories) + DEFAULT_WEIGHT * default) / (count + DEFAULT_WEIGHT)
    # Traffic more orderly than most lowers the bar only half way, or a quiet lane's trifles would be rare.
    return levels + np.maximum(default[2] - levels[2], 0) / 2


def excess(of_trajectories: np.ndarray, levels: np.ndarray, default: np.ndarray) -> np.ndarray:
    """In each way, the log odds beyond the high level, shrunk where the traffic spreads more than most."""
    spread, default_spread = levels[2] - levels[1], default[2] - default[1]
    return (of_trajectories - levels[2]) * 2 * default_spread / (spread + default_spread)


def rarity(score: np.ndarray, trajectories_seen: int) -> np.ndarray:
    """The score, as far as so much traffic can bear it out."""
    return -np.log10(np.minimum(10.0**-score + 1 / (RAREST_PER_TRAJECTORY * trajectories_seen), 1))


@dataclass(frozen=True, eq=False)
class Observed:
    """All that a score needs of a comparison, which is many times larger."""

    runs: Runs
    cues: np.ndarray
    circumstances: np.ndarray
    seen: np.ndarray

    @classmethod
    def of(cls, here: Comparison) -> Observed:
        return cls(here.runs, here.cues(), here.circumstances(), here.seen)

    def log_odds(self, cue_levels: np.ndarray) -> np.ndarray:
        given = inputs(self.cues, cue_levels, self.circumstances, weights()["least_spread"])
        return log_odds(given, self.runs.mean_around, weights())


def fit_scales(traffic: Sequence[Observed]) -> dict[str, np.ndarray]:
    cue_levels = levels_of(np.concatenate([part.cues for part in traffic]))
    odds = np.concatenate([pooled(part.log_odds(cue_levels), part.seen, part.runs) for part in traffic])
    return {
        "cue_levels": np.ascontiguousarray(cue_levels),
        "way_levels": np.ascontiguousarray(way_levels(odds, weights()["way_levels"])),
    }


class Judgement:
    """How odd some trajectories are, in which way, and where."""

    def __init__(self, here: Comparison, scales: Mapping[str, np.ndarray]) -> None:
        self.here, learnt = here, weights()
        self._log_odds = Observed.of(here).log_odds(scales["cue_levels"])
        odds = pooled(self._log_odds, here.seen, here.runs)
        self._excess = excess(odds, scales["way_levels"], learnt["way_levels"])
        self._excess -= here.motion.coarser[here.runs.offsets[:-1], None]  # coarse reports prove less
        if not here.timed:
            self._excess[:, [topic == "speed" for topic in WAYS.values()]] = -np.inf
        # In powers of ten: -log10 of the share of ordinary passages that score as high.
        self.score = np.interp(np.logaddexp.reduce(self._excess, axis=1), *learnt["tail"])

    def chances(self) -> dict[str, np.ndarray]:
        """For each trajectory, the share of its oddness that each topic of WAYS has."""
        shares, topics = softmax(self._excess, axis=1), np.array(list(WAYS.values()))
        return {topic: shares[:, topics == topic].sum(axis=1) for topic in dict.fromkeys(WAYS.values())}

    def where(self) -> tuple[np.ndarray, np.ndarray]:
        """Each trajectory's oddest probe in its leading way, and each probe's chance of being odd."""
        runs, seen = self.here.runs, self.here.seen
        leading = self._log_odds[runs.index, 1 + runs.spread(self._excess.argmax(axis=1))]
        return ragged.argmax(np.where(seen, leading, -np.inf), runs.offsets), expit(
            self._log_odds[:, 0]
        ) * seen

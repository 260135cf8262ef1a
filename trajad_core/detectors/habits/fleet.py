"""The habits of one fleet, be it all traffic or one ship class, and trajectories judged by them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from trajad_core.ais.threads import in_threads
from trajad_core.detectors.habits import rarity
from trajad_core.detectors.habits.atlas import Atlas
from trajad_core.detectors.habits.comparison import Comparison
from trajad_core.detectors.habits.cues import CUES
from trajad_core.detectors.habits.motion import Motion
from trajad_core.detectors.habits.runs import batches_of
from trajad_core.detectors.habits.signs import Observed
from trajad_core.detectors.habits.tuning import SIGNS
from trajad_core.detectors.habits.witnesses import Search

MOST_PROBES_TO_SCALE = 70_000  # of traffic, from which rarity is learnt
FEWEST_TO_SCALE = 200  # trajectories, however long they are
BATCH_PROBES = 12_000  # with their witnesses, they stay near the processor's cache
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Judgement:
    here: Comparison
    evidence: np.ndarray  # a row per sign and a column per probe
    oddness: np.ndarray  # a row per sign and a column per trajectory
    score: np.ndarray


@dataclass(frozen=True, eq=False)
class Fleet:
    search: Search
    scales: dict[str, np.ndarray]

    @classmethod
    def fit(cls, motion: Motion, rows: np.ndarray, search: Search, timed: bool, seed: int) -> Fleet:
        """Learn what is rare from the trajectories at `rows`, which `search` knows."""
        shuffled = np.random.default_rng(seed).permutation(rows)
        fitting = np.searchsorted(np.cumsum(np.diff(motion.offsets)[shuffled]), MOST_PROBES_TO_SCALE)
        sample = np.sort(shuffled[: max(int(fitting), FEWEST_TO_SCALE)])
        parts = [
            part for _, part in _compared(lambda _, here: Observed.of(here), search, motion, sample, timed)
        ]
        scales = {
            f"cue/{name}": rarity.fit_cue(np.concatenate([part.cues[name] for part in parts]), cue.least_unit)
            for name, cue in CUES.items()
        }
        strength = np.hstack(list(in_threads(lambda part: part.strength(part.evidence(scales)), parts)))
        return cls(search, scales | rarity.fit_signs(strength, np.vstack([part.context for part in parts])))

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray], name: str, step_s: float) -> Fleet:
        def part(prefix: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(prefix): each for key, each in arrays.items() if key.startswith(prefix)}

        return cls(
            Search(Atlas(part(f"{name}/atlas/"), step_s), part(f"{name}/search/")), part(f"{name}/scales/")
        )

    def stored(self, name: str) -> dict[str, np.ndarray]:
        parts = {"atlas": self.search.atlas.columns, "search": self.search.learnt, "scales": self.scales}
        return {f"{name}/{part}/{key}": each for part, held in parts.items() for key, each in held.items()}

    def judge(
        self, motion: Motion, rows: np.ndarray, timed: bool, read: Callable[[np.ndarray, Judgement], Result]
    ) -> Iterator[tuple[np.ndarray, Result]]:
        """Batches of rows, each with what `read` takes from their judgement."""

        def judged(batch: np.ndarray, here: Comparison) -> Result:
            observed = Observed.of(here)
            evidence = observed.evidence(self.scales)
            oddness = rarity.oddness(observed.strength(evidence), observed.context, self.scales)
            oddness += [
                [-np.inf if sign.needs_times and not timed else sign.head_start] for sign in SIGNS.values()
            ]
            return read(batch, Judgement(here, evidence, oddness, rarity.combined(oddness)))

        return _compared(judged, self.search, motion, rows, timed)


def _compared(
    read: Callable[[np.ndarray, Comparison], Result],
    search: Search,
    motion: Motion,
    rows: np.ndarray,
    timed: bool,
) -> Iterator[tuple[np.ndarray, Result]]:
    batches = batches_of(rows, np.diff(motion.offsets)[rows], BATCH_PROBES)
    results = in_threads(lambda batch: read(batch, Comparison(search, motion.take(batch), timed)), batches)
    return zip(batches, results, strict=True)

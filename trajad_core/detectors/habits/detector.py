"""The detector: trajectories judged by an atlas of all traffic, or of their ship class."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from typing import ClassVar, TypeVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from trajad_core.ais.trajectories import Trajectories
from trajad_core.computing import in_threads
from trajad_core.detectors.contract import Detector, Findings
from trajad_core.detectors.habits import network, stretches
from trajad_core.detectors.habits.cues import Comparison, Usual
from trajad_core.detectors.habits.motion import Motion, Resolution
from trajad_core.detectors.habits.network import Judgement, Observed
from trajad_core.detectors.habits.runs import batches_of
from trajad_core.detectors.habits.witnesses import Atlas
from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent

ALL_TRAFFIC = "all"
CLASS_TRAJECTORIES, CLASS_SHIPS = 50, 10  # with less, a ship type knows too few routes to stand alone
PROBES_TO_SCALE, FEWEST_TO_SCALE = 30_000, 200  # the scales are learnt from so many probes, or trajectories
BATCH_PROBES = 12_000  # with their witnesses, they stay near the processor's cache
Result = TypeVar("Result")


@dataclass
class Habits(Detector):
    leaves_own_out: ClassVar[bool] = True
    version: ClassVar[int] = 3

    # Views of `learnt` with their search trees, built when first needed.
    _atlases: dict[str, Atlas] = field(default_factory=dict, init=False, repr=False, compare=False)

    def fit(self, features: Features, progress: Progress = silent) -> None:
        trajectories, table = features.trajectories, features.trajectories.table
        resolution, members = Resolution.of(trajectories), _members(table)
        self.learnt = {name: np.array([value]) for name, value in asdict(resolution).items()}
        self.learnt["timed"] = np.array([trajectories.timed])
        progress(0, "Reading how ships move")
        motion = features.derived(resolution)

        def atlas_of(rows: np.ndarray) -> Atlas:
            # A ship of unknown type may be a sister, so it witnesses for every class.
            witnessing = table["ship_type"].is_null().to_numpy().copy()
            witnessing[rows] = True
            probes = np.flatnonzero(np.repeat(witnessing, np.diff(motion.offsets)) & motion.seen)
            return Atlas.fit(motion, probes, resolution.step_s, self.seed)

        self._atlases = dict(zip(members, in_threads(atlas_of, members.values()), strict=True))
        for done, (name, atlas) in enumerate(self._atlases.items(), 1):
            progress(done / (len(members) + 1), "Learning what ships do where")
            sample = observed_sample(atlas, motion, members[name], trajectories.timed, self.seed)
            atlas.learnt |= network.fit_scales(sample)
            self.learnt |= {f"{name}/atlas/{key}": each for key, each in atlas.learnt.items()}

    def score(self, features: Features) -> np.ndarray:
        score = np.empty(len(features))
        for rows, scores in self._judge(features, lambda _, judgement: judgement.score):
            score[rows] = scores
        return score

    def explain(self, features: Features) -> Findings:
        parts = self._judge(features, partial(stretches.explain, features.trajectories))
        return Findings.joined(parts, len(features))

    def rarity(self, score: np.ndarray, training_scores: np.ndarray) -> np.ndarray:
        return network.rarity(score, len(training_scores))

    def usual(self, trajectories: Trajectories, row: int) -> Usual:
        """What other ships do along one trajectory."""
        [(_, here)] = self._judge(Features(trajectories.take([row])), lambda _, judgement: judgement.here)
        return Usual.of(here, here.runs.index)

    def _judge(
        self, features: Features, read: Callable[[np.ndarray, Judgement], Result]
    ) -> Iterator[tuple[np.ndarray, Result]]:
        """Batches of rows, each with what `read` takes from their judgement."""
        if not len(features):
            return
        resolution = Resolution(*(float(self.learnt[each.name][0]) for each in fields(Resolution)))
        trajectories, motion = features.trajectories, features.derived(resolution)
        timed = trajectories.timed and bool(self.learnt["timed"][0])

        def judged(atlas: Atlas, rows: np.ndarray) -> tuple[np.ndarray, Result]:
            return rows, read(rows, Judgement(Comparison(atlas, motion.take(rows), timed), atlas.learnt))

        types = trajectories.table["ship_type"]
        class_of = np.array([each if f"{each}/atlas/lat" in self.learnt else ALL_TRAFFIC for each in types])
        for name in np.unique(class_of).tolist():
            if name not in self._atlases:
                prefix = f"{name}/atlas/"
                part = {
                    key.removeprefix(prefix): each
                    for key, each in self.learnt.items()
                    if key.startswith(prefix)
                }
                self._atlases[name] = Atlas(part, resolution.step_s)
            rows = np.flatnonzero(class_of == name)
            batches = batches_of(rows, np.diff(motion.offsets)[rows], BATCH_PROBES)
            yield from _each(partial(judged, self._atlases[name]), batches)


def observed_sample(atlas: Atlas, motion: Motion, rows: np.ndarray, timed: bool, seed: int) -> list[Observed]:
    """Enough of the trajectories at `rows` to learn the scales from."""
    shuffled, sizes = np.random.default_rng(seed).permutation(rows), np.diff(motion.offsets)
    count = max(int(np.searchsorted(np.cumsum(sizes[shuffled]), PROBES_TO_SCALE)), FEWEST_TO_SCALE)
    sample = np.sort(shuffled[:count])
    batches = batches_of(sample, sizes[sample], BATCH_PROBES)
    return _each(lambda batch: Observed.of(Comparison(atlas, motion.take(batch), timed)), batches)


def _each(work: Callable[[np.ndarray], Result], batches: Iterable[np.ndarray]) -> list[Result]:
    # The batches keep every core busy, so the threads of a matrix product would only wait for each other.
    with threadpool_limits(1, "blas"):
        return list(in_threads(work, batches))


def _members(table: pl.DataFrame) -> dict[str, np.ndarray]:
    """The rows of all traffic, and of each class with enough of it."""
    members = {ALL_TRAFFIC: np.arange(len(table))}
    for (ship_type,), rows in table.with_row_index().group_by("ship_type", maintain_order=True):
        enough = len(rows) >= CLASS_TRAJECTORIES and rows["mmsi"].n_unique() >= CLASS_SHIPS
        if ship_type and enough and len(rows) < len(table):
            members[ship_type] = rows["index"].to_numpy().astype(np.int64)
    return members

"""The four phases, in order, skipping every cell that is already on disk."""

import hashlib
import json
from collections import deque
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from trajad_core import machine
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.calibration.thresholds import Calibration
from trajad_core.errors import TrajadError
from trajad_core.features.clustering import subsample
from trajad_core.features.points import Scaling
from trajad_core.model.settings import Settings
from trajad_core.progress import Progress, silent
from trajad_core.saving import Cache
from trajad_core.study.cell import (
    VECTOR_DETECTORS,
    Outcome,
    Tried,
    on_raw_tracks,
    on_winner,
    selection,
    sizes,
)
from trajad_core.study.results import StudyResults
from trajad_core.study.trial import work_through

FEWEST_TRAJECTORIES = 20  # with fewer, not one of them is within the oddest 5%
MOST_TRAJECTORIES = 1000
MOST_POINTS = 500_000
FINAL_COST = 5  # for the progress bar: a cell of phase 4 takes about as long as this many of phase 3

Done = dict[Settings, Tried]


class Study:
    """The study of some trajectories, or of a random sample of them if they are many."""

    def __init__(self, trajectories: Trajectories, folder: Path | None = None) -> None:
        if len(trajectories) < FEWEST_TRAJECTORIES:
            raise TrajadError(
                f"The study needs at least {FEWEST_TRAJECTORIES} trajectories, and this data has "
                f"{len(trajectories)}. Load a longer period or a wider area."
            )
        self.loaded = len(trajectories)
        self.trajectories = _sample(trajectories)
        self.cache = Cache(folder or machine.home() / "studies", _digest(self.trajectories))
        self._tried: Done = {}  # by this object, in case the disk could not keep them
        self._sizes = sizes(trajectories.timed)

    def run(self, full: bool = False, progress: Progress = silent) -> StudyResults:
        """Stop it by raising `Cancelled` from `progress`; the next run carries on from there."""
        with suppress(OSError):  # there may be no workspace yet
            self.cache.path.parent.mkdir(parents=True, exist_ok=True)
        done = self.done()
        selection, raw = self._selection(full), self._raw(full)
        selecting = set(_missing(selection, done))
        # The raw tracks' detectors need no winner, so they keep every core busy until the winners are known.
        waiting = deque(_unfinished(selection + raw if selecting else self._comparison(full, done), done))
        if not waiting:
            return self._results(full, done)

        selection_total = sum(map(len, selection))
        final_total = len(raw) + len(self._sizes) * (len(VECTOR_DETECTORS) - 1)
        with closing(work_through(self.trajectories, waiting)) as batches:
            for finished in batches:
                if finished:
                    done = self._tried = done | {tried.settings: tried for tried in finished}
                    self.cache.write(_packed(done))
                if selecting and not (selecting := selecting.difference(done)):
                    waiting += _unfinished(list(map(on_winner, self._winners(full, done).values())), done)
                selected = selection_total - len(selecting)
                compared = 0 if selecting else final_total - len(_missing(self._comparison(full, done), done))
                progress(
                    (selected + FINAL_COST * compared) / (selection_total + FINAL_COST * final_total),
                    f"Choosing representations: {selected:,} of {selection_total:,} tried"
                    if selecting
                    else f"Comparing detectors: {compared} of {final_total} trained",
                )
        return self._results(full, done)

    def finished(self, full: bool = False) -> StudyResults | None:
        """The results, if an earlier run has left them all."""
        done = self.done()
        if _missing(self._selection(full), done) or _missing(self._comparison(full, done), done):
            return None
        return self._results(full, done)

    def is_begun(self, full: bool = False) -> bool:
        """Whether a run of this mode has left cells; for the full grid, ones beyond quick mode's."""
        own = {cell for cells in self._selection(full) for cell in cells}
        quick = {cell for cells in self._selection(False) for cell in cells} if full else set()
        return not (own - quick).isdisjoint(self.done())

    def done(self) -> Done:
        """Read anew each time, as another process may study the same traffic."""
        return (_unpacked(content) if (content := self.cache.read()) else {}) | self._tried

    def _selection(self, full: bool) -> list[list[Settings]]:
        return [cells for size in self._sizes for cells in selection(*size, full)]

    def _winners(self, full: bool, done: Done) -> dict[tuple[int, int], Settings]:
        def winner(dims: int, k: int) -> Settings:
            tried = (cell for cells in selection(dims, k, full) for cell in cells)
            best = min(tried, key=lambda cell: done[cell].outcome.rank)
            if problem := done[best].outcome.problem:
                raise TrajadError(problem)
            return best

        return {size: winner(*size) for size in self._sizes}

    def _raw(self, full: bool) -> list[list[Settings]]:
        cells = dict.fromkeys(cell for dims, _ in self._sizes for cell in on_raw_tracks(dims, full))
        return [[cell] for cell in cells]

    def _comparison(self, full: bool, done: Done) -> list[list[Settings]]:
        return [*map(on_winner, self._winners(full, done).values()), *self._raw(full)]

    def _results(self, full: bool, done: Done) -> StudyResults:
        planned = self._selection(full) + self._comparison(full, done)
        tried = {cell: done[cell] for cells in planned for cell in cells}
        return StudyResults(self.trajectories, self.loaded, full, tried, self._winners(full, done))


def _missing(groups: list[list[Settings]], done: Done) -> list[Settings]:
    return [cell for cells in groups for cell in cells if cell not in done]


def _unfinished(groups: list[list[Settings]], done: Done) -> list[list[Settings]]:
    return [cells for group in groups if (cells := _missing([group], done))]


def _sample(trajectories: Trajectories) -> Trajectories:
    """Few enough trajectories, and few enough points, to bound the study's time and memory."""
    some = trajectories.take(subsample(np.arange(len(trajectories)), MOST_TRAJECTORIES, seed=0))
    duration_s = some.time_s[some.offsets[1:] - 1] - some.time_s[some.offsets[:-1]]
    affordable = int(MOST_POINTS * Scaling.fit(some).step_s / duration_s.mean())
    return some.take(subsample(np.arange(len(some)), max(affordable, FEWEST_TRAJECTORIES), seed=0))


def _digest(trajectories: Trajectories) -> str:
    digest = hashlib.sha256(json.dumps([trajectories.timed, trajectories.table["mmsi"].to_list()]).encode())
    for name in ("offsets", *FIX_ARRAYS):
        digest.update(getattr(trajectories, name).tobytes())
    return digest.hexdigest()[:24]


def _packed(done: Done) -> bytes:
    cells, arrays = [], dict[str, np.ndarray]()
    for number, tried in enumerate(done.values()):
        cells.append((tried.settings, tried.outcome, list(tried.scores)))
        for way, scores in tried.scores.items():
            arrays |= {f"{number}/{way}/real": scores.real, f"{number}/{way}/random": scores.random}
    described = np.frombuffer(json.dumps(cells, default=vars).encode(), np.uint8)
    return safetensors.numpy.save(arrays | {"cells": described})


def _unpacked(content: bytes) -> Done:
    arrays, done = safetensors.numpy.load(content), {}
    for number, (stored, outcome, ways) in enumerate(json.loads(arrays["cells"].tobytes())):
        scores = {
            way: Calibration(arrays[f"{number}/{way}/real"], arrays[f"{number}/{way}/random"], {})
            for way in ways
        }
        settings = Settings.from_dict(stored)
        done[settings] = Tried(settings, Outcome(**outcome), scores)
    return done

"""Trying settings on one body of traffic, with the work that they have in common done once."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
import psutil

from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration import manoeuvres
from trajad_core.calibration.folds import Folded
from trajad_core.calibration.random_tracks import RandomRoutes, Waters
from trajad_core.calibration.thresholds import Calibration, flagged
from trajad_core.detectors import catalogue
from trajad_core.detectors.next_point import NextPointDetector
from trajad_core.errors import TrajadError
from trajad_core.features import representations
from trajad_core.features.choices import Encoding
from trajad_core.features.points import Scaling
from trajad_core.features.representations import gauss_of, represent
from trajad_core.features.views import Features, Space
from trajad_core.model.settings import Settings
from trajad_core.study.cell import HELD_OUT, PAPER_WAY, REVIEWED_SHARE, Outcome, Tried

PLANTED_PER_KIND = 30
TUNING_SEED = 1000  # of the random tracks that choose the settings: no draw has it, so the others are fresh
PAPER_SPEED_KN, PAPER_COURSE_DEG = 10, 100


class Trials:
    """Its held-out scores are those that `train` gives for the same settings."""

    def __init__(self, real: Trajectories) -> None:
        self._real, self._scaling = real, Scaling.fit(real)
        self._planted = manoeuvres.plant_every_kind(real, PLANTED_PER_KIND)
        self._unaltered = real.with_derived_motion()
        routes = partial(
            RandomRoutes.on, Waters.around(real, self._scaling), self._scaling, Settings.random_count
        )
        self._random = cache(lambda seed: routes(seed).sailed(self._scaling))
        tuning = self._random(TUNING_SEED)
        speed, course = (np.full_like(tuning.sog_kn, value) for value in (PAPER_SPEED_KN, PAPER_COURSE_DEG))
        self._tuning = {2: tuning, 4: replace(tuning, sog_kn=speed, cog_deg=course)}
        self._points = cache(self._scaling.points)

    def attempt(self, group: list[Settings]) -> list[Tried]:
        """Settings in one group share their diagnostic points and vectors where they can."""

        @cache
        def diagnostic(dpd: str, k: int, dims: int, seed: int) -> np.ndarray:
            traffic = self._points(self._real, dims).values
            return representations.place(Encoding(dpd, k=k, dims=dims), traffic, seed)

        @cache
        def vectors(tracks: Trajectories, encoding: Encoding, seed: int) -> np.ndarray:
            if encoding.representation == "gauss":
                dist = replace(encoding, representation="dist", sigma=Encoding.sigma)
                return gauss_of(vectors(tracks, dist, seed), encoding.sigma)
            placed = diagnostic(encoding.dpd, encoding.k, encoding.dims, seed)
            return represent(
                self._points(tracks, encoding.dims), placed, encoding.representation, encoding.sigma
            )

        def view(settings: Settings, tracks: Trajectories) -> Features:
            encoding, seed = settings.encoding, settings.seed
            features = Features(tracks, Space(self._scaling, encoding, np.empty((0, 2))))
            features.points = self._points(tracks, encoding.dims)
            if settings.reads("vectors"):
                placed = diagnostic(encoding.dpd, encoding.k, encoding.dims, seed)
                features.space = replace(features.space, diagnostic=placed)
                features.vectors = vectors(tracks, encoding, seed)
            return features

        def tried(settings: Settings) -> Tried:
            try:
                return self._measure(settings, partial(view, settings))
            except TrajadError as error:  # such as too few points for K: the other cells still count
                return Tried(settings, Outcome(problem=str(error)), {})

        return [tried(settings) for settings in group]

    def _measure(self, settings: Settings, view: Callable[[Trajectories], Features]) -> Tried:
        real, fresh = view(self._real), view(self._random(settings.seed))
        build = partial(catalogue.build, settings.detectors[0], seed=settings.seed)
        folded = Folded.fit(build, real)
        held_out = Calibration(folded.score(real), folded.score(fresh), {})

        whole = folded.copies[0]
        if whole.leaves_own_out:  # it has no way to flatter itself
            own_scores, fresh_scores = held_out.real, held_out.random
        else:
            whole = build()
            whole.fit(real)
            own_scores, fresh_scores = whole.score(real), whole.score(fresh)
        paper_way = Calibration(own_scores, whole.score(view(self._tuning[settings.encoding.dims])), {})

        caught = None
        if len(self._planted):
            # Planted copies get speed and course from their positions. Where those are rounded or noisy, that
            # alone would give them away, so they are held against real tracks that are treated alike.
            usual = folded.score(view(self._unaltered)) if settings.needs_speeds else held_out.real
            p_value = replace(held_out, real=usual).p_value(folded.score(view(self._planted)))
            # By p-value and not by threshold, so that tied scores never buy more than the stated share.
            caught = float(np.mean(p_value <= REVIEWED_SHARE))
        outcome = Outcome(
            paper_way.at(paper_way.random_threshold).real_flagged,
            float(flagged(fresh_scores, paper_way.random_threshold).mean()),
            held_out.at(held_out.random_threshold).real_flagged,
            caught,
            *prediction_errors(folded, real),
        )
        return Tried(settings, outcome, {PAPER_WAY.column: paper_way, HELD_OUT.column: held_out})


def prediction_errors(folded: Folded, real: Features) -> tuple[float | None, float | None]:
    """The networks' held-out error and that of repeating the last move, as shares of staying put."""
    totals = np.zeros(3)
    for network, rows in folded.shares(real):
        if isinstance(network, NextPointDetector):
            steps = network.steps(real.take(rows).points)
            guesses = network.predict(steps), np.roll(steps.moves, 1, axis=0), 0
            totals += [np.linalg.norm(guess - steps.moves, axis=1)[steps.known].sum() for guess in guesses]
    predicted, repeated, stayed = totals.tolist()
    return (predicted / stayed, repeated / stayed) if stayed else (None, None)


# Trials in worker processes.
#
# The fits are too small for the numerical libraries' own threads to help, so each worker gets one core.
# Processes also leave the dashboard responsive, and can be stopped at once.

MOST_WORKERS = 4  # each holds its own copy of torch
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
POLL_S = 0.25

_in_worker: dict[str, Callable[[list[Settings]], list[Tried]]] = {}


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, and each holds several hundred megabytes."""
    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(parent)  # on Windows, os.getppid() goes on naming a parent that has ended
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)


def _start(trajectories: Trajectories, parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    from joblib.externals.loky import process_executor

    # loky would take importing torch for a memory leak, warn, and replace the worker.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")
    _in_worker["attempt"] = Trials(trajectories).attempt


def _attempt(group: list[Settings]) -> list[Tried]:
    return _in_worker["attempt"](group)


def work_through(
    trajectories: Trajectories, waiting: deque[list[Settings]]
) -> Generator[list[Tried], None, None]:
    """Yields what has finished, often nothing, several times a second. `waiting` may grow meanwhile.

    Closing the generator ends the workers.
    """
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    from joblib.externals.loky import ProcessPoolExecutor, cpu_count

    count = min(cpu_count(), MOST_WORKERS)
    pool = ProcessPoolExecutor(
        count, initializer=_start, initargs=(trajectories, os.getpid()), env=ONE_THREAD
    )
    running: set[Future] = set()
    try:
        while waiting or running:
            while waiting and len(running) < count:
                running.add(pool.submit(_attempt, waiting.popleft()))
            finished, running = wait(running, POLL_S, FIRST_COMPLETED)
            yield [tried for future in finished for tried in future.result()]
    except BrokenExecutor as error:
        raise TrajadError(
            "A process of the study was stopped, perhaps for lack of memory. Close other programs and run "
            "the study again: it carries on where it stopped."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)

"""Trials in worker processes.

The fits are too small for the numerical libraries' own threads to help, so each worker gets one core.
Processes also leave the dashboard responsive, and can be stopped at once.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress

import psutil

from trajad_core.ais.trajectories import Trajectories
from trajad_core.errors import TrajadError
from trajad_core.model.settings import Settings
from trajad_core.study.cell import Tried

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

    from trajad_core.study.trial import Trials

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

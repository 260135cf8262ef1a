"""Long work in a thread, so that in the dashboard it survives clicks and a refresh."""

import secrets
import threading
from collections.abc import Callable
from typing import Any

from trajad_core.errors import Cancelled
from trajad_core.progress import Progress

MOST_FINISHED = 8  # kept for a tab to collect after a refresh; a result may hold on to a large upload


class Job:
    def __init__(self, id_: str, work: Callable[[Progress], Any]) -> None:
        self.id, self.share, self.doing = id_, 0.0, "Starting"
        self._result: Any = None
        self._error: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def cancel(self) -> None:
        """The work stops when it next reports its progress."""
        self._stop.set()

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def result(self) -> Any:
        """Waits for the work, and returns or raises what it did: `Cancelled` if it was stopped."""
        self.wait()
        if self._error:
            raise self._error
        return self._result

    def _report(self, share: float, doing: str) -> None:
        if self._stop.is_set():
            raise Cancelled
        self.share, self.doing = min(max(share, 0.0), 1.0), doing

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            self._result = work(self._report)
        except Exception as error:
            self._error = error


_jobs: dict[str, Job] = {}
_lock = threading.Lock()


def start(work: Callable[[Progress], Any], id_: str | None = None) -> Job:
    """Start the work. Work that several tabs share has an id, and is not started again while it runs."""
    id_ = id_ or secrets.token_hex(8)
    with _lock:
        if id_ not in _jobs or not _jobs[id_].running:
            for old in [job for job in _jobs.values() if not job.running][:-MOST_FINISHED]:
                del _jobs[old.id]
            _jobs[id_] = Job(id_, work)
        return _jobs[id_]


def find(id_: str | None) -> Job | None:
    """Running or finished."""
    return _jobs.get(id_ or "")


def forget(job: Job) -> None:
    with _lock:
        if _jobs.get(job.id) is job:
            del _jobs[job.id]


def any_running() -> bool:
    with _lock:
        return any(job.running for job in _jobs.values())

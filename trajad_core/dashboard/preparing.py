"""Getting the Events and Review pages ready in the analyst's pauses, so that their first look is quick."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from trajad_core.dashboard.review_page import screen
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.services import growing, jobs, waters
from trajad_core.services.opened import open_data
from trajad_core.store.period import Period

PAUSE_S = 1.0  # this long without a page being drawn, the analyst is reading and not dragging


class IdleWorker:
    """One thread, which starts each step in a pause. `steps` is a generator that yields between them."""

    def __init__(self, steps: Callable[..., Iterator[None]]) -> None:
        self._steps = steps
        self._changed = threading.Condition()
        self._busy_count, self._idle_since_s = 0, 0.0
        self._wanted: tuple[Any, ...] | None = None

    def want(self, *arguments: Any) -> None:
        """Run the steps with these arguments, in place of any earlier ones."""
        with self._changed:
            self._wanted = arguments
            self._changed.notify()

    @contextmanager
    def held_back(self) -> Iterator[None]:
        with self._changed:
            self._busy_count += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy_count, self._idle_since_s = self._busy_count - 1, time.monotonic()
                self._changed.notify()

    def work(self) -> None:
        """For as long as the program runs."""
        done = None
        while True:
            with self._changed:
                while self._wanted is None or self._wanted == done:
                    self._changed.wait()
            self._await_pause()
            done = self._wanted
            try:
                for _ in self._steps(*done):
                    self._await_pause()
                    if self._wanted != done:
                        done = None
                        break
            except Cancelled:
                done = None  # it begins again in the next pause
            except TrajadError:
                pass  # the page meets it again, and shows it
            except Exception:
                logging.getLogger(__name__).exception("Preparing a page failed")

    def _await_pause(self) -> None:
        with self._changed:
            while self._busy_count or time.monotonic() < self._idle_since_s + PAUSE_S or jobs.any_running():
                self._changed.wait(PAUSE_S / 4)


FIRST_PAINT_S = 2.0  # without a GPU, the browser needs both cores for this long after a pause begins


def prepare_pages(data_id: str, period: Period | None, model_id: str | None) -> Iterator[None]:
    time.sleep(FIRST_PAINT_S)
    yield
    growing.catch_up(data_id, data := open_data(data_id, period), _give_way)
    yield
    screen.warm_up(data, model_id)
    yield
    if data.traffic.timed and len(data.traffic.reports):
        waters.logs_of(data)


def _give_way(share: float, doing: str) -> None:
    """To an import or a training, which the analyst is waiting for."""
    if jobs.any_running():
        raise Cancelled


PREPARER = IdleWorker(prepare_pages)

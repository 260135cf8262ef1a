"""Getting the Events and Review pages ready while the analyst looks at another one."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from trajad_core.errors import TrajadError
from trajad_core.services.opened import open_data, open_run, workspace

PAUSE_S = 1.0  # this long without a page being drawn, the analyst is reading and not dragging
FIRST_PAINT_S = 5.0  # left to the browser after the first page, unless the data is large
LARGE = 1_000_000  # reports


class Ahead:
    """One thread, which starts each step in a pause. A page that needs a step under way waits for it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._drawing, self._drawn_s = 0, 0.0
        self._wanted: tuple[str, str | None] | None = None

    def want(self, data_id: str, model_id: str | None) -> None:
        with self._changed:
            self._wanted = (data_id, model_id)
            self._changed.notify()

    @contextmanager
    def held_back(self) -> Iterator[None]:
        with self._changed:
            self._drawing += 1
        try:
            yield
        finally:
            with self._changed:
                self._drawing, self._drawn_s = self._drawing - 1, time.monotonic()
                self._changed.notify()

    def work(self) -> None:
        """For as long as the server runs."""
        done = None
        while True:
            with self._changed:
                while self._wanted is None or self._wanted == done:
                    self._changed.wait()
            is_first, done = done is None, self._wanted
            try:
                self._await_pause()
                if is_first and workspace().dataset(done[0]).counts["reports"] < LARGE:
                    time.sleep(FIRST_PAINT_S)
                    self._await_pause()
                for _ in prepare(*done):
                    self._await_pause()
                    if self._wanted[0] != done[0]:
                        break
            except TrajadError:
                pass  # the page meets it again, and shows it
            except Exception:
                logging.getLogger(__name__).exception("Preparing a page failed")

    def _await_pause(self) -> None:
        with self._changed:
            while self._drawing or time.monotonic() < self._drawn_s + PAUSE_S:
                self._changed.wait(PAUSE_S / 4)


def prepare(data_id: str, model_id: str | None) -> Iterator[None]:
    """Yields between its steps."""
    from trajad_core.cases.review.evidence import Review
    from trajad_core.cases.review.queue import Filter, Queue
    from trajad_core.dashboard.events_page import event_state
    from trajad_core.dashboard.maps import track_layers
    from trajad_core.dashboard.review_page import review_desk, review_state

    event_state.events_of(data := open_data(data_id))
    yield
    if len(data.trajectories) > track_layers.MOST_LINES:
        track_layers.density_of(data)
        yield
    run = open_run(data, model_id) if model_id and len(data.trajectories) else None
    book = review_state.casebook_of(data, run)
    yield
    # One case loads what all of them need. Without a model, a training is likelier to come next.
    if run:
        review = Review(book, workspace().verdicts.standing())
        queue, oddest = Queue.of(review.cases, Filter()), review.cases.row(0, named=True)
        review_desk.draw_desk(data, review, queue, oddest, review_state.Answer())


AHEAD = Ahead()

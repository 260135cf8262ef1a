"""Adding a live feed. One thread listens, one stores what came, and one looks for cases in it."""

import itertools
import logging
import queue
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import polars as pl

from trajad_core.ais.feed import FeedReader
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.plausible import FeedClock
from trajad_core.ais.summary import Reason
from trajad_core.errors import TrajadError
from trajad_core.services import growing
from trajad_core.services.opened import workspace
from trajad_core.services.watch.receivers import Receiver, whole_lines
from trajad_core.services.watch.status import Health, Status, tell_health
from trajad_core.store.period import Period, midnight
from trajad_core.words import duration_text

BATCH_S = 1.5  # what a kill can lose
BATCH_BYTES = 8_000_000  # of a recording that is poured in
WAITING_BYTES = 64_000_000  # beyond this a burst waits in the network
SILENT_AFTER_S = 120.0
SEARCH_PAUSE_S = 1.0
SHOW_EVERY_S = 60.0  # how often the dashboard takes up the new reports, if they bring no new case
UNREADABLE = (Reason.MALFORMED, Reason.BAD_CHECKSUM, Reason.INCOMPLETE)


class Listener:
    """Takes lines as they come, whatever the rest is doing, and notes when."""

    def __init__(self, receiver: Receiver, status: Status, stop: threading.Event) -> None:
        self._changed = threading.Condition()
        self._blocks: list[tuple[int, bytes]] = []
        self._bytes = 0
        self._error: Exception | None = None
        self.has_ended = False
        threading.Thread(target=self._listen, args=(receiver, status, stop), daemon=True).start()

    def _listen(self, receiver: Receiver, status: Status, stop: threading.Event) -> None:
        try:
            for block in whole_lines(receiver(stop, status.notice)):
                with self._changed:
                    self._blocks.append((int(time.time()), block))
                    self._bytes += len(block)
                    if self._bytes > BATCH_BYTES:
                        self._changed.notify_all()
                    self._changed.wait_for(lambda: self._bytes < WAITING_BYTES)
        except (TrajadError, OSError) as error:
            self._error = error
        finally:
            with self._changed:
                self.has_ended = True
                self._changed.notify_all()

    def batches(self, stop: threading.Event) -> Iterator[list[tuple[int, bytes]]]:
        """The lines of each second of arrival, every few seconds. A batch may be empty."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.has_ended or self._bytes > BATCH_BYTES, BATCH_S)
                is_last, blocks = self.has_ended or stop.is_set(), self._blocks
                self._blocks, self._bytes = [], 0
                self._changed.notify_all()
            by_second = itertools.groupby(blocks, key=lambda block: block[0])
            yield [(second, b"".join(lines for _, lines in its)) for second, its in by_second]
            if self._error:
                raise self._error
            if is_last:
                return


class Searcher:
    """Looks for cases in all that has come since it last looked, so a burst makes it late but not blind."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self._received: queue.SimpleQueue[tuple[datetime, datetime]] = queue.SimpleQueue()
        self._shown_s = 0.0

    def note(self, first: datetime, clock: datetime) -> None:
        self._received.put((first, clock))

    def run(self, ending: threading.Event) -> None:
        pause_s, failure = 0.0, None
        while not ending.wait(pause_s):
            began_s = time.monotonic()
            spans = [self._received.get() for _ in range(self._received.qsize())]
            try:
                if spans:
                    self._search(min(first for first, _ in spans), clock=spans[-1][1])
                    failure = None
            except Exception as error:  # the reports must go on being stored
                if failure != (failure := str(error)):
                    logging.getLogger(__name__).debug("A search failed", exc_info=True)
                    self._status.notice(f"Looking for cases failed, and will be tried again: {error}")
                self._received.put((min(first for first, _ in spans), spans[-1][1]))
            # Searching takes half of the time at most.
            pause_s = max(SEARCH_PAUSE_S, time.monotonic() - began_s)

    def _search(self, since: datetime, clock: datetime) -> None:
        dataset_id = self._status.dataset_id
        open_day = (clock - growing.WHOLE_DAYS.reach).date()
        new_cases = growing.search_changed_days(dataset_id, before=open_day)
        received = Period(max(min(since, clock), midnight(open_day)), clock + timedelta(seconds=1))
        new_cases += growing.search_latest_hours(dataset_id, received)
        self._status.new_cases += new_cases
        self._status.note_model()
        if new_cases or time.monotonic() > self._shown_s + SHOW_EVERY_S:
            self._shown_s = time.monotonic()
            growing.show_revision(dataset_id, workspace().dataset(dataset_id).revision)


def watch_feed(
    source: str, receiver: Receiver, options: ImportOptions, status: Status, stop: threading.Event
) -> None:
    """Until the feed ends or `stop` is set. Its days are then searched as if they had come as files."""
    dataset_id, searcher, ending = status.dataset_id, Searcher(status), threading.Event()
    listener = Listener(receiver, status, stop)
    status.note_model()
    growing.show_revision(dataset_id, workspace().dataset(dataset_id).revision)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(searcher.run, ending)
        try:
            _store(source, listener.batches(stop), FeedReader(options), status, searcher)
        finally:
            ending.set()
            stop.set()
            tell_health(dataset_id, None)
    status.new_cases += growing.search_changed_days(dataset_id)


def _store(
    source: str,
    batches: Iterator[list[tuple[int, bytes]]],
    reader: FeedReader,
    status: Status,
    searcher: Searcher,
) -> None:
    heard_s = told_s = time.monotonic()
    clock, is_silent = FeedClock(), False
    for batch in batches:
        rows = reader.read(batch)
        status.receive(rows)
        if rows.kept.height:
            searcher.note(rows.kept.select(pl.min("time")).item(), clock.advance(rows.kept["time"]))
        now_s = time.monotonic()
        if rows.summary.rows_read:
            if is_silent:
                status.notice(f"The feed is back after {duration_text(now_s - heard_s)} of silence.")
            heard_s, is_silent = now_s, False
        elif not is_silent and now_s - heard_s > SILENT_AFTER_S:
            is_silent = True
            status.notice(f"The feed has been silent for {duration_text(SILENT_AFTER_S)}.")
        health = Health(
            source,
            messages=status.summary.rows_read,
            messages_per_s=rows.summary.rows_read / max(now_s - told_s, 1e-3),
            unreadable=sum(status.summary.dropped.get(reason, 0) for reason in UNREADABLE),
            silent_s=now_s - heard_s,
            clock_s=clock.now.timestamp() if clock.now else None,
            is_learning=status.is_learning,
            notice=status.notices[-1] if status.notices else None,
        )
        tell_health(status.dataset_id, health)
        told_s = now_s

"""Adding a live feed. One thread listens, one stores what came, one settles it, and others look for cases."""

import itertools
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from trajad_core.ais.feed import FeedReader
from trajad_core.ais.loading import Rows
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.plausible import FeedClock
from trajad_core.ais.summary import Reason, Summary
from trajad_core.errors import TrajadError
from trajad_core.services.datasets import dropped_text
from trajad_core.services.watch.health import Health, tell_health
from trajad_core.services.watch.receivers import Receiver, whole_lines
from trajad_core.services.watch.searcher import Searcher
from trajad_core.services.watch.status import RETRY_S, Status
from trajad_core.store.pieces import joined
from trajad_core.store.work import return_free_memory
from trajad_core.words import count_text, duration_text

BATCH_S = 1.5  # what a kill can lose
BATCH_BYTES = 8_000_000  # of a recording that is poured in
WAITING_BYTES = 64_000_000  # beyond this a burst waits in the network
MOST_UNSTORED_ROWS = 5_000_000  # held in memory while storing fails: about 0.4 GB
SILENT_AFTER_S = 120.0
JUNK = (Reason.MALFORMED, Reason.BAD_CHECKSUM, Reason.INCOMPLETE, Reason.NO_TIME, Reason.IMPLAUSIBLE_TIME)
STORING, SETTLING = "Storing the feed", "Adding the feed to its days"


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
            for block in whole_lines(receiver(stop, status.note_connection)):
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


def watch_feed(
    source: str, receiver: Receiver, options: ImportOptions, status: Status, stop: threading.Event
) -> None:
    """Until the feed ends or `stop` is set. Its days are then searched as if they had come as files."""
    dataset_id, searcher, ending = status.dataset_id, Searcher(status), threading.Event()
    listener = Listener(receiver, status, stop)
    with status.surviving("Opening the model"):
        status.note_model()
    with ThreadPoolExecutor(2) as threads:
        threads.submit(searcher.run, ending)
        settling = threads.submit(_settle_when_due, status, ending)
        settling.add_done_callback(lambda _: stop.set())  # early only if the data set has been deleted
        unstored = Unstored(status, searcher)
        try:
            _store(source, listener.batches(stop), FeedReader(options), status, unstored, stop)
        finally:
            ending.set()
            stop.set()
            tell_health(dataset_id, None)
            unstored.store_the_last()
    settling.result()
    status.insist(SETTLING, status.store.settle)
    status.insist("Looking for cases", status.search_changed_days)
    if status.summary.rows_read and not _signal_in(status.summary):
        raise TrajadError(f"{_junk_text(status.summary)} Check that the source sends AIS, as NMEA or JSON.")


def _settle_when_due(status: Status, ending: threading.Event) -> None:
    while not ending.wait(RETRY_S):
        with status.surviving(SETTLING):
            if status.store.settle_due():
                with status.working_on_days:
                    status.store.settle()
                    return_free_memory()
            status.note_data()


def _signal_in(summary: Summary) -> int:
    """How many of the messages show that a receiver is at work."""
    return summary.rows_read - sum(summary.dropped.get(reason, 0) for reason in JUNK)


def _junk_text(summary: Summary) -> str:
    return f"Of {count_text(summary.rows_read, 'line')}, none could be used: {dropped_text(summary)}."


class Unstored:
    """Batches wait here, in order, while the disk takes nothing."""

    def __init__(self, status: Status, searcher: Searcher) -> None:
        self._status, self._searcher = status, searcher
        self._waiting = Rows(pl.DataFrame(), pl.DataFrame(), Summary())
        self.clock = FeedClock()

    def __len__(self) -> int:
        return len(self._waiting.kept) + len(self._waiting.particulars)

    def add(self, rows: Rows) -> None:
        waiting = self._waiting
        waiting.summary.add(rows.summary)
        kept, particulars = joined([waiting.kept, rows.kept]), joined([waiting.particulars, rows.particulars])
        self._waiting = Rows(kept, particulars, waiting.summary)

    def store(self) -> None:
        if (rows := self._waiting).summary.rows_read:
            self._status.receive(rows)
            self._waiting = Rows(pl.DataFrame(), pl.DataFrame(), Summary())
        if rows.kept.height:
            self._searcher.note(
                rows.kept.select(pl.min("time")).item(), self.clock.advance(rows.kept["time"])
            )

    def store_the_last(self) -> None:
        try:
            self._status.insist(STORING, self.store)
        except TrajadError as error:
            raise TrajadError(f"The feed's last {count_text(len(self), 'row')} are lost. {error}") from error


def _store(
    source: str,
    batches: Iterator[list[tuple[int, bytes]]],
    reader: FeedReader,
    status: Status,
    unstored: Unstored,
    stop: threading.Event,
) -> None:
    heard_s = told_s = time.monotonic()
    read, since_heard, is_silent = Summary(), Summary(), False
    for batch in batches:
        unstored.add(rows := reader.read(batch))
        while True:  # with too much unstored, the feed waits in the network
            with status.surviving(STORING):
                unstored.store()
            if len(unstored) < MOST_UNSTORED_ROWS or stop.wait(RETRY_S):
                break
        read.add(rows.summary)
        since_heard.add(rows.summary)
        now_s = time.monotonic()
        if _signal_in(rows.summary):
            if is_silent:
                status.passing_notice(f"The feed is back after {duration_text(now_s - heard_s)} of silence.")
            heard_s, is_silent, since_heard = now_s, False, Summary()
        elif not is_silent and now_s - heard_s > SILENT_AFTER_S:
            is_silent, junk = True, _junk_text(since_heard) if since_heard.rows_read else ""
            status.passing_notice(
                f"The feed has been silent for {duration_text(SILENT_AFTER_S)}. {junk}".strip()
            )
        health = Health(
            source,
            messages=read.rows_read,
            messages_per_s=_signal_in(rows.summary) / max(now_s - told_s, 1e-3),
            unreadable=read.rows_read - _signal_in(read),
            silent_s=now_s - heard_s,
            clock_s=unstored.clock.now.timestamp() if unstored.clock.now else None,
            is_connected=not status.no_connection,
            notices=status.present_notices(),
            is_learning=status.is_learning,
        )
        tell_health(status.dataset_id, health)
        told_s = now_s

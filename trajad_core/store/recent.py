"""The latest hours of a data set that a feed is filling, cleaned without rewriting their day."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl

from trajad_core.ais import loading
from trajad_core.ais.loading import Rows
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.store import inbox
from trajad_core.store.change import NO_TYPES, as_particulars
from trajad_core.store.opening import NO_REPORTS
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.store.pieces import Damaged, joined
from trajad_core.store.sources import SOURCE
from trajad_core.store.store import Store


class RecentRows:
    """Holds the rows as they were read. Until the data set changes, it reads only what is newly received."""

    def __init__(self, store: Store, span: timedelta) -> None:
        self._store, self._span, self._lock = store, span, threading.Lock()
        self._revision, self._since = -1, ALL_TIME.end
        self._held: list[Rows] = []
        self._taken: set[inbox.InboxFile] = set()

    def traffic(self, period: Period, mmsis: list[str] | None = None) -> Traffic:
        """Of these ships, or all. `period` is at most the span that is held. Any thread may ask."""
        with self._lock:
            self._renew(period.end - self._span)
            held = list(self._held)
        wanted = period.holds() if mmsis is None else period.holds() & pl.col("mmsi").is_in(mmsis)
        kept = joined(each.kept.filter(wanted) for each in held if each.kept.height)
        return cleaned(self._store, kept, joined(each.particulars for each in held), period.start)

    def _renew(self, since: datetime) -> None:
        # Listed first: a delivery that comes during the reading is read again, and cleaning drops repeats.
        waiting, revision = inbox.deliveries(self._store.folder), self._store.manifest.revision
        if revision != self._revision or since < self._since:
            self._held.clear()
            self._revision = -1  # in case the reading fails
            self._since = since - self._span / 12  # one that asks for an earlier moment need not read again
            self._held.append(self._store.rows(Period(self._since, ALL_TIME.end)))
            self._revision, self._taken = revision, set(waiting)
        for delivery in waiting:
            if delivery not in self._taken:
                # One that is settled meanwhile comes with the next revision, and settling tells of damage.
                with suppress(FileNotFoundError, Damaged):
                    self._held.append(inbox.read_delivery(delivery))
                self._taken.add(delivery)


def cleaned(store: Store, kept: pl.DataFrame, particulars: pl.DataFrame, start: datetime) -> Traffic:
    """Some of a data set's rows as traffic, with the names and types that ships had given before `start`."""
    manifest = store.manifest
    summary = Summary(segmentation=manifest.summary.segmentation, sparse=manifest.summary.sparse)
    if kept.is_empty():
        return Traffic(NO_REPORTS, summary)
    told = [as_particulars(store.register(), start), particulars]
    if manifest.options.ship_types:  # a feed's ships wait for their types, which cleaning would refuse
        told.append(pl.DataFrame(schema=NO_TYPES))
    kept, particulars = (each.drop(SOURCE, strict=False).rechunk() for each in (kept, joined(told)))
    result = loading.clean_rows(Rows(kept, particulars, Summary()), manifest.options)
    if result.reports.is_empty():
        return Traffic(NO_REPORTS, summary)
    return Traffic(result.reports, loading.completed(summary, [loading.tally(result)]), result.bad_fixes)

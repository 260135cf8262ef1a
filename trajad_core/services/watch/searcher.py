"""Looking for cases in a feed while it runs.

Three threads share the work, so that none waits for another. One judges the last hours again and again.
Whenever that has taken a few seconds, one takes a quick look: at all ships' last hour for collisions and
groundings, and at the last hours of the few that have just lost way. So these are alerted as soon on a
crowded sea as on an empty one. One judges finished days, and refreshes the model.
"""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from trajad_core import engine
from trajad_core.ais.traffic import Traffic
from trajad_core.cases.changes import EVER, MORE_REPORTS, PROVISIONAL_FOR, Update
from trajad_core.events.rules import RULES
from trajad_core.motion.stops import PASSING_KN
from trajad_core.services import findings, growing, models
from trajad_core.services.opened import workspace
from trajad_core.services.watch.status import Status
from trajad_core.store.parts import RecentRows
from trajad_core.store.period import Period
from trajad_core.store.work import return_free_memory

LAST_HOURS, LAST_HOUR = timedelta(hours=12), timedelta(minutes=75)
URGENT_FOR = timedelta(minutes=30)
SEARCH_PAUSE_S = 1.0
URGENT_AFTER_S = 4.0  # since the last full search read the reports
DAYS_PAUSE_S = 5.0
# Learning places and scoring tracks take half of a search. Among many reports, a few more minutes teach
# little, and an odd track waits until it is over anyway.
ALWAYS_IN_FULL_BELOW, IN_FULL_EVERY = 1_000_000, timedelta(minutes=15)


class Searcher:
    """Looks at all that has come since it last looked, so a burst makes it late but not blind."""

    def __init__(self, status: Status) -> None:
        self._status, self._dataset_id = status, status.dataset_id
        self._rows = RecentRows(workspace().store(self._dataset_id), LAST_HOURS)
        self._lock = threading.Lock()
        self._clock: datetime | None = None
        self._since: datetime | None = None  # the earliest report that no full search has seen
        self._batches = self._urgent_batches = 0  # how many have come, and had at the last urgent search
        self._read_s = time.monotonic()
        self._settled_before: date | None = None
        self._imo_numbers: list[tuple[str, str]] = []  # by MMSI, of the last hours
        self._beside: engine.Waters | None = None  # what earlier days have shown
        self._learnt: tuple[engine.Waters, datetime, engine.Waters] | None = None  # from that, when, and what

    def note(self, first: datetime, clock: datetime) -> None:
        """Reports from `first` on have been stored, and the feed's time is now `clock`."""
        with self._lock:
            # After a start, what came before a kill may never have been searched.
            self._since = min(first, self._since or first) if self._clock else clock - LAST_HOURS
            self._clock, self._batches = clock, self._batches + 1

    def run(self, ending: threading.Event) -> None:
        jobs = (
            ("Looking for cases", self._search_last_hours, SEARCH_PAUSE_S),
            ("Looking for collisions and groundings", self._search_urgent, SEARCH_PAUSE_S),
            ("Judging finished days", self._search_days, DAYS_PAUSE_S),
        )
        with ThreadPoolExecutor(len(jobs)) as threads:
            for doing, work, pause_s in jobs:
                threads.submit(self._repeat, doing, work, pause_s, ending)

    def _repeat(
        self, doing: str, work: Callable[[datetime], None], least_pause_s: float, ending: threading.Event
    ) -> None:
        pause_s = 0.0
        while not ending.wait(pause_s):
            began_s, clock = time.monotonic(), self._clock
            if clock:
                with self._status.surviving(doing):
                    work(clock)
                return_free_memory()
            # The rest of the time is for storing, and for the dashboard.
            pause_s = max(least_pause_s if clock else 0.05, min(time.monotonic() - began_s, 20) / 4)

    def _search_days(self, clock: datetime) -> None:
        self._know_the_waters(clock)
        before = (clock - growing.REACH).date()
        with self._status.working_on_days:
            # A day is judged by what has been added to it. While a feed catches up, its end may still wait.
            if before != self._settled_before:
                self._status.store.settle()
                self._settled_before = before
            models.refresh_if_due(self._dataset_id, today=clock.date())
            self._status.note_model()
            self._count(growing.search_changed_days(self._dataset_id, before=before))

    def _know_the_waters(self, clock: datetime) -> None:
        now, known = growing.waters_beside(self._dataset_id, self._up_to(clock, LAST_HOURS)), self._beside
        if not (
            known
            and known.record is now.record
            and (known.settings, known.zones, known.confirmed) == (now.settings, now.zones, now.confirmed)
            and known.watched == now.watched
        ):
            self._beside = now

    def _search_last_hours(self, _: datetime) -> None:
        with self._lock:
            clock, since, batches, beside = self._clock, self._since, self._batches, self._beside
            if not (clock and since and beside):
                return
            self._since = None
        try:
            read_s, window = time.monotonic(), self._up_to(clock, LAST_HOURS)
            traffic = self._rows.traffic(window)
            if beside.watched and "imo" in traffic.reports.columns:
                self._imo_numbers = traffic.reports["mmsi", "imo"].unique().rows()
            learnt, (model_id, model) = self._learnt, models.opened_model(self._dataset_id)
            is_crowded, parts = len(traffic.reports) >= ALWAYS_IN_FULL_BELOW, engine.parts_of(traffic)
            if learnt and is_crowded and learnt[0] is beside and abs(clock - learnt[1]) < IN_FULL_EVERY:
                kinds: list[str] | None = list(RULES)
                found = engine.search(parts, learnt[2], None, kinds=kinds, learn=False, clock=clock)
            else:
                kinds, found = None, engine.search(parts, beside, model, clock=clock)
                self._learnt = (beside, clock, found.waters)
                growing.note_search(self._dataset_id, found)
            whole_from = window.start + PROVISIONAL_FOR
            start = max(min(since, clock) - PROVISIONAL_FOR, whole_from)
            self._save(found, clock, start=start, kinds=kinds, whole_from=whole_from, model_id=model_id)
        except Exception:
            self.note(since, self._clock or clock)
            raise
        self._read_s, self._urgent_batches = read_s, max(self._urgent_batches, batches)

    def _search_urgent(self, clock: datetime) -> None:
        batches = self._batches
        if batches == self._urgent_batches or time.monotonic() - self._read_s < URGENT_AFTER_S:
            return
        if not (waters := self._learnt[2] if self._learnt else self._beside):
            return

        def look_at(traffic: Traffic, kinds: Collection[str]) -> None:
            parts = engine.parts_of(traffic)
            found = engine.search(parts, waters, None, kinds=kinds, learn=not self._learnt, clock=clock)
            self._save(found, clock, start=clock - URGENT_FOR, kinds=kinds, only_adds=True)

        look_at(last_hour := self._rows.traffic(self._up_to(clock, LAST_HOUR)), engine.URGENT)
        if self._learnt and (ships := _losing_way(last_hour)):
            look_at(self._rows.traffic(self._up_to(clock, LAST_HOURS), ships), engine.MOVEMENT_RULES)
        self._urgent_batches = batches

    def _save(self, found: engine.Search, clock: datetime, **scope: Any) -> None:
        ledger = findings.ledger_of(self._dataset_id)
        news_from = findings.held_until(ledger) or EVER
        end = self._up_to(clock, LAST_HOUR).end
        update = Update(found.findings, MORE_REPORTS, end=end, news_from=news_from, clock=clock, **scope)
        self._count(ledger.update(update, findings.word_on(self._dataset_id, self._imo_numbers)))

    def _count(self, new_cases: int) -> None:
        with self._lock:
            self._status.count_new_cases(new_cases)

    @staticmethod
    def _up_to(clock: datetime, span: timedelta) -> Period:
        # A ship's course is carried on for a minute after its last report.
        return Period(clock - span + timedelta(minutes=2), clock + timedelta(minutes=2))


def _losing_way(traffic: Traffic) -> list[str]:
    """The ships that were on passage, and are now down to under half of that speed."""
    ships = traffic.reports.group_by("mmsi").agg(most_kn=pl.max("sog"), now_kn=pl.col("sog").last())
    losing = ships.filter(pl.col("most_kn") > PASSING_KN, pl.col("now_kn") < pl.col("most_kn") / 2)
    return losing["mmsi"].to_list()

"""Adding to a data set, and bringing its ledger up to date with its reports, zones and thresholds."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from filelock import FileLock, Timeout

from trajad_core import engine
from trajad_core.ais.loading import Rows
from trajad_core.ais.senders import is_mmsi
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.cases import changes
from trajad_core.cases.changes import EVER, NEVER, Update
from trajad_core.cases.review.verdicts import ANOMALY, AS_JUDGED
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.events.log import EventLog
from trajad_core.events.rules.arrival import ARRIVAL
from trajad_core.events.settings import EventSettings
from trajad_core.progress import Progress, part, silent
from trajad_core.saving import Cache
from trajad_core.services import findings, models, watched_ships
from trajad_core.services.findings import LAST_SEARCH, SEARCHED, WATCHED, ledger_of
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.services.watch.health import health_of
from trajad_core.services.zones import zones_digest, zones_of
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import DAY, Period, midnight
from trajad_core.store.store import account_of
from trajad_core.waters.rarity import Confirmed
from trajad_core.waters.record import TrafficRecord

REACH = timedelta(hours=6)  # new reports can change a case that lies this far from them
LEAD_UP = timedelta(hours=12)  # a ship is judged against this much of its own passage, before and after
# The days on each side that are searched along. A silence may last two days, and a month in the open sea,
# where reports are few and a month costs little.
LEAST_CONTEXT_DAYS, MOST_CONTEXT_DAYS, CHEAP_CONTEXT_REPORTS = 2, 30, 1_000_000
REPORTS_AT_ONCE = 60_000_000  # what a kill can cost: the engine's memory does not depend on it
MOST_WATCHED_REPORTS = 1_000_000  # more are thinned, to look for arrivals
NEAREST_DAYS = 28  # show the places, so that a day costs the same in a year's data as in a month's

_searching: dict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Growth:
    new_reports: int
    reports: int  # in the data set now
    new_cases: int
    account: Summary  # see `account_of`


@dataclass(frozen=True)
class DaysToSearch:
    days: Sequence[date]
    cause: str  # see `changes`
    only_odd_tracks: bool = False


def add(
    dataset_id: str, new: Traffic | Rows, progress: Progress = silent, other_waters: bool = False
) -> Growth:
    """Store what is new, refresh the model if that is due, and find the new cases."""
    begin_growing(dataset_id)
    progress(0, "Storing the new reports")
    store = workspace().store(dataset_id)
    before = store.manifest.summary
    added = workspace().append(dataset_id, new, other_waters)
    # Before the search, during which a file may be taken out.
    account = account_of(new.summary, before, store.manifest.summary)
    new_cases = search_changed_days(dataset_id, part(progress, 0.3, 1))
    return Growth(added.new_reports, added.reports, new_cases, account)


def begin_growing(dataset_id: str) -> None:
    """Before anything is added: what a data set holds by then is no news."""
    ledger_of(dataset_id)
    models.note_what_is_learnt(dataset_id)


def search_changed_days(dataset_id: str, progress: Progress = silent, before: date | None = None) -> int:
    """Search each day that has changed since it was searched. Returns how many cases are new.

    Which days those are follows from what is stored, so a kill between storing and searching loses no case.
    A feed that is still running gives `before`, to leave out the days that it is filling.
    """
    with _one_at_a_time(dataset_id, wait=True):
        return _search_changed_days(dataset_id, progress, before)


def catch_up(dataset_id: str, opened: Data | None = None, progress: Progress = silent) -> None:
    """For those who are about to read the ledger. A watch that is at work on it is not waited for.

    Where only zones, thresholds or the model have changed, the days outside `opened` are left for later.
    """
    if not health_of(dataset_id):
        with (
            suppress(Timeout),
            _one_at_a_time(dataset_id, wait=not workspace().dataset(dataset_id).has_grown),
        ):
            _search_changed_days(dataset_id, progress, opened=opened)


def events_of(data: Data) -> EventLog:
    catch_up(data.id, data)
    return findings.event_log(data.id, data.period)


def waters_beside(dataset_id: str, period: Period) -> engine.Waters:
    """With what the nearest days that the period does not wholly cover have shown about places."""
    settings, manifest = findings.event_settings(dataset_id), workspace().store(dataset_id).manifest

    def is_beside(day: date) -> bool:
        if day == manifest.latest_day:  # a feed may be filling it
            return period.end <= midnight(day)
        return midnight(day) < period.start or period.end < midnight(day) + DAY

    beside = sorted(
        filter(is_beside, manifest.traffic_days),
        key=lambda day: max(period.first_day - day, day - period.last_day),
    )
    reports = findings.reports_by_day(manifest)
    days = tuple((day, str(reports[day.isoformat()])) for day in sorted(beside[:NEAREST_DAYS]))
    record = _record_of_days(dataset_id, days, settings)
    return engine.Waters(
        settings, zones_of(dataset_id), record, _confirmed_anomalies(dataset_id), _watched(dataset_id)
    )


def _watched(dataset_id: str) -> list[tuple[str, str]]:
    return [(ship, watched_ships.why_watched(its)) for ship, its in watched_ships.watched(dataset_id).items()]


def _confirmed_anomalies(dataset_id: str) -> Confirmed:
    verdicts = workspace().verdicts.standing().filter(verdict=ANOMALY)
    # An id that is no MMSI means another ship in another data set.
    spans = verdicts.select("dataset_id", "mmsi", AS_JUDGED["start_s"], AS_JUDGED["end_s"]).rows()
    return [tuple(span) for given_in, *span in spans if given_in == dataset_id or is_mmsi(span[0])]


def note_search(dataset_id: str, search: engine.Search) -> None:
    ledger = ledger_of(dataset_id)
    known = {"stays": list(map(list, search.stays.rows())), "off": search.off, "limited": search.limited}
    far_from_this_sea = search.waters.far_zones()  # `event_log` warns of those that are far from every one
    known["notes"] = [note for note in search.events.notes if note not in far_from_this_sea]
    if ledger.note(LAST_SEARCH) != known:
        ledger.set_note(LAST_SEARCH, known)


def _search_changed_days(
    dataset_id: str, progress: Progress, before: date | None = None, opened: Data | None = None
) -> int:
    ledger = ledger_of(dataset_id)
    with workspace().using(dataset_id) as store:
        if before is None and store.last_received_s():
            store.settle()
        manifest = store.manifest
    reports, searched = findings.reports_by_day(manifest), ledger.note(SEARCHED)
    if manifest.days_deleted and reports:  # the cases of days that are no longer kept stay as they are
        searched = {day: its for day, its in searched.items() if day >= min(reports)}
    rules = _digest(workspace().recall(f"event_settings/{dataset_id}"), zones_digest(dataset_id))
    model = models.watch_model(dataset_id)
    choice = model and model.choice

    due: dict[tuple[str, bool], list[date]] = defaultdict(list)
    for text in sorted({*reports, *searched}):
        day, (then, its_rules, its_choice) = date.fromisoformat(text), searched.get(text, [None] * 3)
        is_open = not (opened and opened.period) or opened.period.first_day <= day <= opened.period.last_day
        if (now := reports.get(text)) != then:
            has_lost = then and (not now or now[0] < then[0])
            if day < (before or date.max):
                due[changes.FEWER_REPORTS if has_lost else changes.MORE_REPORTS, False].append(day)
        elif its_rules is None:
            due[changes.FIRST_SEARCH, False].append(day)
        elif is_open and (its_rules != rules or (choice and its_choice != choice)):
            due[changes.OTHER_SETTINGS, its_rules == rules].append(day)
    # What is no news comes first, or the search of the day after it would find it and alert it.
    groups = [
        DaysToSearch(days, *why)
        for why in sorted(due, key=lambda why: why[0] in (changes.MORE_REPORTS, changes.FEWER_REPORTS))
        for days in _in_groups(due[why], manifest)
    ]

    new_cases = 0
    if before is None and any(group.cause == changes.MORE_REPORTS for group in groups):
        models.refresh_if_due(dataset_id, progress=part(progress, 0, 0.3))
    for done, group in enumerate(groups):
        step = part(progress, 0.3 + 0.7 * done / len(groups), 0.3 + 0.7 * (done + 1) / len(groups))
        step(0, f"Looking for cases from {group.days[0]:%d %b %Y}" if manifest.summary.timed else "Looking")
        is_first = any(searched.get(day.isoformat(), [0, 0])[1] is None for day in group.days)
        new_cases += _search(dataset_id, manifest, group, is_first, before, opened, step)
        searched |= {day.isoformat(): [reports.get(day.isoformat()), rules, choice] for day in group.days}
        ledger.set_note(SEARCHED, {day: its for day, its in searched.items() if its[0]})
    _search_arrivals(dataset_id, manifest, is_fed=before is not None)
    return new_cases


def _search_arrivals(dataset_id: str, manifest: Manifest, is_fed: bool) -> None:
    """Once the watch list has changed: the earlier arrivals of its ships, which are no news."""
    ledger, entries = ledger_of(dataset_id), workspace().watch_list.all(dataset_id)
    digest = _digest([(ship.key, ship.note) for ship in entries]) if entries else None
    if digest == ledger.note(WATCHED):
        return
    if not (span := manifest.span(manifest.traffic_days)):
        ledger.set_note(WATCHED, digest)
        return
    waters = engine.Waters(
        findings.event_settings(dataset_id), zones_of(dataset_id), watched=_watched(dataset_id)
    )
    with workspace().using(dataset_id) as store:
        traffic = store.open(None, [ship for ship, _ in waters.watched], MOST_WATCHED_REPORTS)
        if not is_fed and store.manifest.revision != manifest.revision:
            return  # what has come meanwhile is news, so the next search must see it first
    found = engine.search(engine.parts_of(traffic), waters, None, kinds=[ARRIVAL])
    start = span[0] + LEAD_UP if manifest.days_deleted else EVER
    end = span[1] - changes.PROVISIONAL_FOR if is_fed else NEVER  # the last hours are the feed's to alert
    update = Update(found.findings, changes.OTHER_SHIPS_WATCHED, start, end, [ARRIVAL], news_from=NEVER)
    ledger.update(update, findings.word_on(dataset_id))
    ledger.set_note(WATCHED, digest)


def _in_groups(days: Sequence[date], manifest: Manifest) -> Iterator[list[date]]:
    """Days in rising order, in groups that are searched together."""
    group: list[date] = []
    reports, total = manifest.reports_per_day, 0
    for day in days:
        total += reports.get(day, 0)
        # The days between two of a group would be judged again, though nothing has happened to them.
        if group and (total > REPORTS_AT_ONCE or any(group[-1] < other < day for other in reports)):
            yield group
            group, total = [], reports.get(day, 0)
        group.append(day)
    yield group


def _search(
    dataset_id: str,
    manifest: Manifest,
    group: DaysToSearch,
    is_first: bool,
    before: date | None,
    opened: Data | None,
    progress: Progress,
) -> int:
    ledger, reports = ledger_of(dataset_id), manifest.reports_per_day
    days = Period.of_days(group.days[0], group.days[-1])
    context_days = _context_days(reports, days)
    window = days.widened(context_days * DAY)
    is_news = group.cause in (changes.MORE_REPORTS, changes.FEWER_REPORTS)
    judged = days.widened(REACH) if is_news else days
    if is_news and context_days >= 2 * LEAST_CONTEXT_DAYS:
        # In light traffic these days may be the first to show a lane or a habit to those beside them.
        judged = days.widened(LEAST_CONTEXT_DAYS * DAY)
    whole_from = window.start + LEAD_UP if any(day < window.first_day for day in reports) else EVER
    whole_until = window.end - LEAD_UP if any(day > window.last_day for day in reports) else NEVER
    if manifest.days_deleted and reports:
        whole_from = max(whole_from, midnight(min(reports)) + LEAD_UP)
    if before and is_news:  # what runs on into the present is the feed's to judge
        judged = Period(judged.start, min(judged.end, midnight(before)))
        whole_until = min(whole_until, midnight(before) + REACH / 2)

    is_all = all(window.first_day <= day <= window.last_day for day in reports)
    if opened and is_all and opened.holds_all(manifest):
        parts = engine.parts_of(opened.traffic)
    else:
        parts = engine.parts_in(workspace().store(dataset_id), None if is_all else window)
    waters, kinds = waters_beside(dataset_id, window), [ODD_TRACK] if group.only_odd_tracks else None

    def search() -> tuple[str | None, engine.Search]:
        model_id, model = models.opened_model(dataset_id)
        with workspace().using(dataset_id):
            return model_id, engine.search(parts, waters, model, kinds=kinds, progress=progress)

    model_id, found = search()
    is_outdated = group.cause == changes.MORE_REPORTS and found.is_model_outdated
    if is_outdated and models.refresh_if_due(dataset_id, today=before, traffic_has_changed=True):
        model_id, found = search()
    if kinds is None:
        note_search(dataset_id, found)
    news_from = ((is_first and findings.held_until(ledger)) or EVER) if is_news else NEVER
    scope: dict[str, Any] = {"whole_from": whole_from, "whole_until": whole_until, "news_from": news_from}
    update = Update(
        *(found.findings, group.cause, judged.start, judged.end, kinds),
        **scope,
        model_id=model_id,
        timed=manifest.summary.timed,
    )
    return ledger.update(update, findings.word_on(dataset_id))


def _context_days(reports: dict[date, int], days: Period) -> int:
    away = [(max(days.first_day - day, day - days.last_day).days, count) for day, count in reports.items()]
    for most in range(MOST_CONTEXT_DAYS, LEAST_CONTEXT_DAYS, -1):
        if sum(count for days_away, count in away if 0 < days_away <= most) <= CHEAP_CONTEXT_REPORTS:
            return most
    return LEAST_CONTEXT_DAYS


@kept(2)
def _record_of_days(
    dataset_id: str, days: tuple[tuple[date, str], ...], settings: EventSettings
) -> TrafficRecord | None:
    records = (_record_of_day(dataset_id, day, reports, settings) for day, reports in days)
    return TrafficRecord.merged(filter(None, records))


def _record_of_day(dataset_id: str, day: date, reports: str, settings: EventSettings) -> TrafficRecord | None:
    store = workspace().store(dataset_id)
    cache = Cache(folder := store.folder / "places", str(day), (reports, settings))
    if saved := cache.read():
        return TrafficRecord.from_bytes(saved)
    with workspace().using(dataset_id):
        record = engine.survey(engine.parts_in(store, Period.of_days(day, day)), settings)
    if record:
        cache.write(record.to_bytes())
    kept_days = tuple(map(str, store.manifest.days))
    for path in folder.glob("[!.]*"):
        if not path.name.startswith(kept_days):
            with suppress(OSError):
                path.unlink()
    return record


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@contextmanager
def _one_at_a_time(dataset_id: str, wait: bool) -> Iterator[None]:
    """The dashboard and a watch may both be searching. A thread of this program is always waited for."""
    other_programs = FileLock(
        workspace().store(dataset_id).folder / "searching.lock", timeout=-1 if wait else 0
    )
    with _searching[dataset_id], other_programs:
        yield

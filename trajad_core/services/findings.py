"""Reading a data set's ledger, with what the analyst has said about ships. `growing` fills it."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.cases.changes import Change, findings_in
from trajad_core.cases.listing import AnalystsWord
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.events.log import EVENTS, EventLog
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.services.models import watch_model
from trajad_core.services.opened import kept, workspace
from trajad_core.services.watched_ships import list_names, watched
from trajad_core.services.zones import far_zones
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import Period
from trajad_core.waters.berths import OUTLINES
from trajad_core.workspace.ledger import Ledger, LedgerDamaged, known_cases

# The ledger's notes.
SEARCHED = "searched"  # for each day: its reports, the rules and the model, as they were at its last search
HELD_UNTIL_S = "held_until_s"  # the last report when the ledger began: what ended before that is no news
WATCHED = "watched"  # a digest of the watch list whose earlier arrivals have been looked for
LAST_SEARCH = "last_search"  # the berths and anchorages that it knew, and the rules that were off or limited


def ledger_of(dataset_id: str) -> Ledger:
    """As it stands. It is begun if there is none, or if it is damaged."""
    ledger, beginning = _ledger(workspace().store(dataset_id).folder), partial(_beginning, dataset_id)
    with suppress(LedgerDamaged):  # the file has been set aside
        ledger.begin(beginning)
        ledger.records()
        return ledger
    ledger.begin(beginning)
    return ledger


@kept(16)
def _ledger(folder: Path) -> Ledger:
    return Ledger(folder)


def _beginning(dataset_id: str) -> tuple[list[Change], dict[str, Any]]:
    """What a data set holds already has yet to be searched, and is no news."""
    watch_model(dataset_id)  # settles which model that is, before another can be trained
    manifest = workspace().store(dataset_id).manifest
    days = reports_by_day(manifest)
    cases, notes = list[Change](), dict[str, Any]()
    if not is_begun_anew(dataset_id):  # as trajad 0.2 left it
        cases, notes = known_cases(workspace().database, dataset_id)
        if (searched := workspace().recall(f"searched/{dataset_id}")) is not None:
            days = {day: its for day, its in days.items() if searched.get(day) == its[0]}
    span = manifest.span(day for day in manifest.traffic_days if day.isoformat() in days)
    return cases, notes | {
        SEARCHED: {day: [its, None, None] for day, its in days.items()},
        HELD_UNTIL_S: span[1].timestamp() if span else None,
    }


def is_begun_anew(dataset_id: str) -> bool:
    """Whether an earlier ledger was damaged."""
    return _ledger(workspace().store(dataset_id).folder).damaged_path.exists()


def reports_by_day(manifest: Manifest) -> dict[str, list[Any]]:
    """For each day, a few figures that change when its reports do."""
    return {
        day.isoformat(): [its.count("reports"), its.count("particulars"), its.first, its.last]
        for day, its in manifest.days.items()
        if its.count("reports")
    }


def held_until(ledger: Ledger) -> datetime | None:
    return datetime.fromtimestamp(time_s, UTC) if (time_s := ledger.note(HELD_UNTIL_S)) else None


def word_on(dataset_id: str, just_heard: Collection[tuple[str, str]] = ()) -> AnalystsWord:
    """What the analyst has said that holds in this data set.

    A feed gives the MMSIs and IMO numbers that it has `just_heard`, as the data set may not know them yet.
    """
    mutes, entries = workspace().mutes.all(dataset_id), watched(dataset_id)
    ships = {mmsi: entries[f"IMO {imo}"] for mmsi, imo in just_heard if f"IMO {imo}" in entries}
    ships |= {ship: its for ship, its in entries.items() if not ship.startswith("IMO ")}
    return AnalystsWord(
        watched=tuple(ships),
        watch_lists=tuple((ship, name) for ship, its in ships.items() for name in list_names(its)),
        muted_ships=tuple(value for what, value in mutes if what == "mmsi"),
        muted_types=tuple(value for what, value in mutes if what == "ship_type"),
        normal_rules=workspace().normal_rules.all(dataset_id),
    )


def event_settings(dataset_id: str) -> EventSettings:
    stored = workspace().recall(f"event_settings/{dataset_id}", {})
    if stored:
        return EventSettings.from_dict(stored)
    return default_settings(workspace().store(dataset_id).manifest.summary.sparse)


def use_event_settings(dataset_id: str, settings: EventSettings) -> None:
    workspace().remember(f"event_settings/{dataset_id}", settings.to_dict())


def overlaps(period: Period | None, start: str = "start", end: str = "end") -> pl.Expr:
    """Whether a case, or anything else with a start and an end, touches the period."""
    return (pl.col(end) >= period.start) & (pl.col(start) < period.end) if period else pl.lit(True)


def event_log(dataset_id: str, period: Period | None = None) -> EventLog:
    """The ledger's named events. It is the same object until the ledger changes."""
    ledger = ledger_of(dataset_id)
    return _event_log(ledger, ledger.version(), period, json.dumps(ledger.note(LAST_SEARCH, {})), far_zones())


@kept(2)
def _event_log(
    ledger: Ledger, version: object, period: Period | None, last_search: str, warnings: tuple[str, ...]
) -> EventLog:
    found = findings_in(ledger.records().filter("is_found"))
    events = found.filter(pl.col("kind") != ODD_TRACK, overlaps(period)).select(EVENTS.names())
    last = {"stays": [], "off": {}, "limited": {}, "notes": []} | json.loads(last_search)
    stays, notes = pl.DataFrame(last["stays"], OUTLINES, orient="row"), [*last["notes"], *warnings]
    return EventLog(events.sort("start", "event_id"), stays, last["off"], last["limited"], notes)

"""The one way from traffic to findings, for a file, an archive, a data set and a feed alike.

Traffic of any size goes through the same four stages, so the result does not depend on how it is split.

1. Survey each part. Merged, their records show berths, anchorages, fairways and coverage.
2. Follow each ship of each part, by the rules and by the model.
3. Compare all ships in windows of time. These overlap, and each keeps what happened in its own hours.
4. Conclude from the small tables that those stages leave, over the whole time, and count each event's rarity.

One part is its own window. Several hand their tables on through a `Work` folder, unless all are in memory.

Wherever a search's `off` is shown, show its `limited` too: the rules that left out some ships.
"""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.areas import INTERFERENCE, with_crowds
from trajad_core.cases.odd_tracks import odd_tracks
from trajad_core.cases.routine import ODD_TRACK, Ships
from trajad_core.cases.signs import FINDINGS, as_findings, with_rarity
from trajad_core.errors import TrajadError
from trajad_core.events.log import NEEDS, EventLog, conformed, events_of, in_order, off_and_limited
from trajad_core.events.receivers import outage_notes, outages_in, with_outages, with_wrong_times
from trajad_core.events.rule import Need, Rule, Scene
from trajad_core.events.rules import RULES
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.model import file
from trajad_core.model.model import Model, Run, retrain_advice
from trajad_core.motion.tracks import Tracks
from trajad_core.progress import Progress, part, silent
from trajad_core.store.parts import InMemory as InMemory
from trajad_core.store.parts import Part as Part
from trajad_core.store.parts import parts_in as parts_in
from trajad_core.store.parts import parts_of as parts_of
from trajad_core.store.parts import without_copies
from trajad_core.store.pieces import KeyRange, Piece, even_ranges, joined
from trajad_core.store.pieces import in_order as by_ship
from trajad_core.store.work import (
    Done,
    Shared,
    Tables,
    Work,
    gather,
    holding,
    merged_pieces,
    ranges,
    return_free_memory,
    stage,
    temporary_work,
    write_run,
    write_tables,
)
from trajad_core.units import HOUR_S
from trajad_core.waters import Waters as Waters
from trajad_core.waters.record import TrafficRecord, clearances_of
from trajad_core.waters.zone_files import zones_from_geojson
from trajad_core.waters.zones import Zone, zones_to_geojson

URGENT = tuple(kind for kind, rule in RULES.items() if rule.look_back_s <= HOUR_S)
MOVEMENT_RULES = tuple(kind for kind, rule in RULES.items() if rule.is_movement and not rule.compare)
STILL_SAILING = timedelta(minutes=30)  # a trajectory that ends this near a feed's clock will go on
Item = TypeVar("Item")
HELD_WINDOW_ROWS = 1_500_000  # fewer than a part has, as all parts stay in memory beside it
RULES_AT_ONCE = 2  # more would mostly wait for what they share, and take more memory


@dataclass(frozen=True, eq=False)
class Search:
    findings: pl.DataFrame  # FINDINGS: every event and every odd track
    waters: Waters  # with what was learnt
    events: EventLog
    is_model_outdated: bool = False  # see `retrain_advice`

    @property
    def off(self) -> dict[str, str]:
        return self.events.off

    @property
    def limited(self) -> dict[str, str]:
        return self.events.limited

    @property
    def stays(self) -> pl.DataFrame:
        return self.events.stays


def search(
    parts: Sequence[Part],
    waters: Waters,
    model: Model | Run | None,
    *,
    kinds: Collection[str] | None = None,
    learn: bool = True,
    clock: datetime | None = None,
    progress: Progress = silent,
    work: Work | None = None,
) -> Search:
    """Every finding of these `kinds`, by default all. The model's chosen detector gives ODD_TRACK.

    With `learn`, places are learnt from this traffic too; without, the waters are taken as they are.
    A feed gives its `clock`, so that voyages which are still under way are not taken to have ended.
    `work` makes a search of several parts resumable, or runs it on a cluster.
    """
    wanted = [kind for kind in RULES if kinds is None or kind in kinds]
    model = model if kinds is None or ODD_TRACK in kinds else None
    parts, notes = without_copies(parts)
    with _stages(parts, work) as stages:
        new_days = []
        if learn and (learnt := TrafficRecord.merged(stages.survey(waters, part(progress, 0, 0.25)))):
            waters = replace(waters, record=TrafficRecord.merged([waters.record, learnt.completed()]))
            new_days = sorted(learnt.days)

        asked = _Asked(wanted, clock, new_days)
        followed = stages.follow(waters, asked, model, part(progress, 0.25, 0.75))
        off, limited = off_and_limited(conformed([_all(followed, "needs")], NEEDS))
        rows = {kind: _all(followed, kind) for kind in wanted if kind not in off}
        outages = outages_in(_all(followed, "gap"))

        to_compare = {kind: its for kind, its in rows.items() if RULES[kind].compare}
        if to_compare or new_days:
            compared = stages.compare(waters, to_compare, new_days, part(progress, 0.75, 0.95))
            rows |= {kind: _all(compared, kind) for kind in to_compare}
            waters = waters.with_rows("clearances", (each["clearances"] for each in compared if new_days))

        progress(0.95, "Describing the findings")
        events = in_order(
            [found for kind in rows if len(found := _conclude(RULES[kind], rows[kind], waters))]
        )
        events, on_clocks = with_wrong_times(with_outages(events, outages), _all(followed, INTERFERENCE))
        odd, scores = _all(followed, ODD_TRACK), _all(followed, "scores")
        ships = stages.ships(waters, followed) if len(events) or len(odd) else None
    findings = FINDINGS.to_frame()
    if ships:
        events, waters = with_rarity(events, ships, waters, new_days)
        findings = as_findings(events, odd, ships, waters)
        if INTERFERENCE in wanted:  # or else its artefacts would pass for a crowd
            findings = with_crowds(findings, ships, waters, outages)
    log = EventLog(
        events,
        waters.stays.outlines,
        off,
        limited,
        notes + on_clocks + outage_notes(outages) + waters.far_zones(),
    )
    return Search(findings, waters, log, bool(len(scores) and retrain_advice(scores)))


def survey(parts: Sequence[Part], settings: EventSettings) -> TrafficRecord | None:
    """What this traffic shows about places, and what ships do there. None without traffic or times."""
    return search(parts, Waters(settings), None).waters.record


def find_events(
    traffic: Traffic,
    settings: EventSettings | None = None,
    zones: Sequence[Zone] = (),
    progress: Progress = silent,
    *,
    record: TrafficRecord | None = None,
) -> EventLog:
    """`record` is what other traffic has shown about these waters. It may hold days of this traffic too."""
    waters = Waters(settings or default_settings(traffic.summary.sparse), zones, record)
    return search(parts_of(traffic), waters, None, progress=progress).events


def record_of(traffic: Traffic, settings: EventSettings | None = None) -> TrafficRecord:
    """As `survey`, for traffic that is in memory."""
    if record := survey(parts_of(traffic), settings or default_settings(traffic.summary.sparse)):
        return record
    raise TrajadError("A record needs reports with times, and this traffic has none.")


# The stages


class _Asked(NamedTuple):
    kinds: list[str]
    clock: datetime | None
    new_days: list[date]  # that were surveyed. Only the windows can show how close ships passed on them.


def _survey(scene: Scene) -> TrafficRecord | None:
    """Of the days that the scene's waters do not know yet."""
    traffic, reports = scene.traffic, scene.traffic.reports
    if record := scene.waters.record:
        reports = reports.filter(~pl.col("time").dt.date().is_in(list(record.days)))
    if reports.is_empty() or not traffic.timed:
        return None
    is_all = len(reports) == len(traffic.reports)
    return TrafficRecord.of(scene if is_all else Tracks(replace(traffic, reports=reports), scene.settings))


def _follow(scene: Scene, asked: _Asked, model: Model | Run | None, progress: Progress) -> Tables:
    """Each rule's rows under its kind, their `needs`, and the odd tracks with all `scores`."""
    if scene.traffic.reports.is_empty():
        return {}
    tables, needs, kinds, clock = {}, [], asked.kinds, asked.clock
    with ThreadPoolExecutor(RULES_AT_ONCE) as pool:
        results = pool.map(lambda kind: _follow_by(RULES[kind], scene), kinds)
        for done, kind in enumerate(kinds):
            progress(0.6 * done / len(kinds), f"Looking for events: {RULES[kind].label}")
            tables[kind], its = next(results)
            needs += [(kind, need.why, need.ships, need.met.sum(), len(need.met)) for need in its]
    tables["needs"] = pl.DataFrame(needs, NEEDS, orient="row")
    if model and len(trajectories := scene.traffic.trajectories):
        if not (isinstance(run := model, Run) and run.trajectories is trajectories):
            unfinished = (trajectories.table["end"] > clock - STILL_SAILING).to_numpy() if clock else None
            run = _model_of(model).assess(trajectories, part(progress, 0.6, 1), unfinished)
        tables |= {
            ODD_TRACK: _with_zones_touched(odd_tracks(run), scene),
            "scores": run.scores[run.model.chosen]["outside_share", "p_value"],
        }
    return tables


def _follow_by(rule: Rule, scene: Scene) -> tuple[pl.DataFrame, list[Need]]:
    """The rule's rows of the ships that meet its needs, and those needs."""
    mmsis = scene.fixes.mmsi_of_ships
    needs = (
        rule.needs(scene)
        if scene.traffic.timed
        else [Need(np.zeros(len(mmsis), bool), "The data has no times.")]
    )
    judged = mmsis.filter(np.all([np.ones(len(mmsis), bool), *(need.met for need in needs)], axis=0))
    rows = rule.follow(scene) if rule.follow and len(judged) else pl.DataFrame()
    rows = rows.filter(pl.col("mmsi").is_in(judged.implode())) if len(rows) else rows
    return _with_zones_touched(rows, scene) if rule.is_movement else rows, needs


def _with_zones_touched(movements: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """With the cables and restricted areas on each ship's way meanwhile. Lanes and ports are on every way.

    Odd tracks have their times as such, and rules in seconds.
    """
    if movements.is_empty() or not scene.waters.zones:
        return movements
    start_s, end_s = (
        (movements[end].dt.epoch("ms") / 1000 if end in movements else movements[f"{end}_s"]).to_numpy()
        for end in ("start", "end")
    )
    stretches = scene.fixes.during(movements["mmsi"], start_s, end_s)
    return movements.with_columns(
        zones=scene.waters.zones_along(scene.fixes, stretches, "cable", "restricted")
    )


def _compare(scene: Scene, followed: Mapping[str, pl.DataFrame], new_days: list[date]) -> Tables:
    """Each rule's rows under its kind, and the `clearances` of the new days, if there are any."""
    overlap_s = _overlap_hours(scene.waters) * HOUR_S
    first_s, last_s = scene.span_s[0] - overlap_s, scene.span_s[1] + overlap_s

    def compare(kind: str) -> pl.DataFrame:
        rule, rows = RULES[kind], followed[kind]
        rows = rows.filter(pl.col("end_s") >= first_s, pl.col("start_s") <= last_s) if len(rows) else rows
        return (
            rule.compare(scene, rows) if rule.compare and (len(rows) or not rule.follow) else pl.DataFrame()
        )

    with ThreadPoolExecutor(RULES_AT_ONCE) as pool:
        tables = dict(zip(followed, pool.map(compare, followed), strict=True))
    if new_days:
        day = pl.from_epoch(pl.col("time_s").cast(pl.Int64)).dt.date()
        passings = scene.passings.filter(scene.owns(pl.col("time_s")), day.is_in(new_days))
        tables["clearances"] = clearances_of(scene, passings)
    return tables


def _overlap_hours(waters: Waters) -> int:
    """The most that a rule compares across: a step that counts as heard, or half an hour of a passing."""
    longest_s = 60 * max(waters.settings.bridge_minutes, waters.settings.gap_minutes, 45)
    return math.ceil((longest_s + 2 * waters.coverage.usual_wait_s + 5 * 60) / HOUR_S)


def _conclude(rule: Rule, rows: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    rows = rule.conclude(rows, waters) if rule.conclude and len(rows) else rows
    return events_of(rule, rows) if len(rows) else rows


def _all(steps: Iterable[Tables], name: str) -> pl.DataFrame:
    return joined(rows for tables in steps if name in tables and len(rows := tables[name]))


def _model_of(model: Model | Run) -> Model:
    return model.model if isinstance(model, Run) else model


# Where the stages run


@contextmanager
def _stages(parts: Sequence[Part], work: Work | None) -> Iterator["_AtOnce | _Held | _InParts"]:
    if len(parts) == 1:
        yield _AtOnce(parts[0].traffic())
    elif not work and all(isinstance(each, InMemory) for each in parts):
        yield _Held([each.traffic() for each in parts])
    else:
        with nullcontext(work) if work else temporary_work() as its:
            yield _InParts(parts, its)


class _AtOnce:
    """One part. All stages look at one scene, so what a ship did is worked out once."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._scene: Scene | None = None

    def _in(self, waters: Waters) -> Scene:
        self._scene = self._scene or Scene(self._traffic, waters.settings, waters)
        self._scene.waters = waters
        return self._scene

    def survey(self, waters: Waters, progress: Progress) -> Iterable[TrafficRecord | None]:
        progress(0, "Learning the waters")
        return [_survey(self._in(waters))]

    def follow(
        self, waters: Waters, asked: _Asked, model: Model | Run | None, progress: Progress
    ) -> Sequence[Tables]:
        return [_follow(self._in(waters), asked, model, progress)]

    def compare(
        self, waters: Waters, followed: Tables, new_days: list[date], progress: Progress
    ) -> Sequence[Tables]:
        progress(0, "Comparing ships")
        return [_compare(self._in(waters), followed, new_days)] if len(self._traffic.reports) else []

    def ships(self, waters: Waters, followed: Sequence[Tables]) -> Ships:
        return Ships.of(self._in(waters))


class _Held:
    """Parts that are in memory. What is worked out about each is several times as large, and is let go."""

    def __init__(self, parts: Sequence[Traffic]) -> None:
        self._parts = parts
        self._marked: list[pl.DataFrame] = []

    def survey(self, waters: Waters, progress: Progress) -> Iterable[TrafficRecord | None]:
        parts = _in_turn(self._parts, stage(progress, 0, 1, "Learning the waters"))
        return (_survey(Scene(traffic, waters.settings, waters)) for traffic in parts)

    def follow(
        self, waters: Waters, asked: _Asked, model: Model | Run | None, progress: Progress
    ) -> Sequence[Tables]:
        parts = _in_turn(self._parts, stage(progress, 0, 1, "Following each ship"))
        both = [_follow_and_mark(traffic, waters, asked, model) for traffic in parts]
        self._marked = [reports for _, reports in both if len(reports)]
        return [tables for tables, _ in both]

    def compare(
        self, waters: Waters, followed: Tables, new_days: list[date], progress: Progress
    ) -> Sequence[Tables]:
        def compared(hours: KeyRange) -> Tables:
            within = _with_overlap(hours, waters).holds("hour")
            reports = pl.concat([each.filter(within) for each in self._marked], rechunk=True)
            return _compare_hours(reports, hours, waters, followed, new_days)

        if not self._marked:
            return []
        counts = pl.concat(each.select("hour") for each in self._marked).group_by("hour").agg(rows=pl.len())
        windows = _without_gaps(even_ranges(counts, "hour", HELD_WINDOW_ROWS))
        return list(map(compared, _in_turn(windows, stage(progress, 0, 1, "Comparing ships"))))

    def ships(self, waters: Waters, followed: Sequence[Tables]) -> Ships:
        return _ships_in(followed)


def _in_turn(items: Sequence[Item], progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(done / len(items), f"{done:,} of {len(items):,}")
        return_free_memory()
        yield item


class _InParts:
    """Each stage is a step of the work for each part, or for each window of as many reports."""

    def __init__(self, parts: Sequence[Part], work: Work) -> None:
        self._parts, self._work = parts, work
        self._followed: list[Done] = []

    def _shared(self, waters: Waters) -> Shared[Waters]:
        return self._work.share(waters, _waters_to_bytes, _waters_from_bytes)

    def survey(self, waters: Waters, progress: Progress) -> Iterable[TrafficRecord | None]:
        surveying = stage(progress, 0, 1, "Learning the waters")
        done = self._work.map(survey_part, self._parts, self._shared(waters), progress=surveying)
        return (
            TrafficRecord.from_bytes((each.folder / "record").read_bytes()) for each in done if each.result
        )

    def follow(
        self, waters: Waters, asked: _Asked, model: Model | Run | None, progress: Progress
    ) -> Sequence[Tables]:
        scorer = self._work.share(_model_of(model), file.to_bytes, file.from_bytes) if model else None
        shared, following = self._shared(waters), stage(progress, 0, 1, "Following each ship")
        self._followed = self._work.map(follow_part, self._parts, shared, asked, scorer, progress=following)
        return [done.tables for done in self._followed]

    def compare(
        self, waters: Waters, followed: Tables, new_days: list[date], progress: Progress
    ) -> Sequence[Tables]:
        work = self._work
        pieces = merged_pieces(
            self._followed, "reports", "hour", work, stage(progress, 0, 0.2, "Sorting by time")
        )
        windows = [
            _Window(hours, holding(pieces, _with_overlap(hours, waters)))
            for hours in _without_gaps(ranges(pieces, "hour", work.part_rows))
        ]
        rows = {kind: work.share_table(its) for kind, its in followed.items()}
        comparing = stage(progress, 0.2, 1, "Comparing ships")
        done = work.map(compare_window, windows, self._shared(waters), rows, new_days, progress=comparing)
        return [each.tables for each in done]

    def ships(self, waters: Waters, followed: Sequence[Tables]) -> Ships:
        return _ships_in(followed)


class _Window(NamedTuple):
    hours: KeyRange  # since 1970
    pieces: list[Piece]


def _without_gaps(spans: Sequence[KeyRange]) -> list[KeyRange]:
    """Something can happen in an hour that has no report, so the window before it takes it."""
    ends = [span.first - 1 for span in spans[1:]] + [span.last + 1 for span in spans[-1:]]
    return [KeyRange(span.first, last) for span, last in zip(spans, ends, strict=True)]


def survey_part(folder: Path, ships: Part, waters: Shared[Waters]) -> bool:
    if record := _survey(Scene(ships.traffic(), waters.value.settings, waters.value)):
        (folder / "record").write_bytes(record.to_bytes())
    return record is not None


def follow_part(
    folder: Path, ships: Part, waters: Shared[Waters], asked: _Asked, model: Shared[Model] | None
) -> None:
    """Also hands on the reports by hour, for the windows."""
    tables, reports = _follow_and_mark(ships.traffic(), waters.value, asked, model.value if model else None)
    write_tables(tables, folder)
    if len(reports):
        write_run(reports, "hour", folder, "reports")


def _follow_and_mark(
    traffic: Traffic, waters: Waters, asked: _Asked, model: Model | Run | None
) -> tuple[Tables, pl.DataFrame]:
    """The tables of one part among several, and its reports with their `hour`, if windows need them."""
    scene = Scene(copy(traffic), waters.settings, waters)  # or a part in memory would keep its trajectories
    if not (tables := _follow(scene, asked, model, silent)):
        return {}, pl.DataFrame()
    tables = {**tables, **Ships.of(scene)._asdict()}
    if not (traffic.timed and (asked.new_days or any(RULES[kind].compare for kind in asked.kinds))):
        return tables, pl.DataFrame()
    hour = pl.col("time").dt.epoch("s") // HOUR_S
    return tables, scene.marked_reports().with_columns(hour=hour.cast(pl.Int32))


def _ships_in(followed: Sequence[Tables]) -> Ships:
    return Ships(*(joined(each[name] for each in followed if each) for name in Ships._fields))


def compare_window(
    folder: Path,
    window: _Window,
    waters: Shared[Waters],
    followed: Mapping[str, Shared[pl.DataFrame]],
    new_days: list[date],
) -> None:
    reports = by_ship(gather(window.pieces, "hour", _with_overlap(window.hours, waters.value))).rechunk()
    rows = {kind: its.value for kind, its in followed.items()}
    write_tables(_compare_hours(reports, window.hours, waters.value, rows, new_days), folder)


def _with_overlap(hours: KeyRange, waters: Waters) -> KeyRange:
    return KeyRange(hours.first - _overlap_hours(waters), hours.last + _overlap_hours(waters))


def _compare_hours(
    marked: pl.DataFrame, hours: KeyRange, waters: Waters, followed: Tables, new_days: list[date]
) -> Tables:
    scene = Scene(Traffic(marked), waters.settings, waters, (hours.first * HOUR_S, (hours.last + 1) * HOUR_S))
    scene.trust_marks()
    return _compare(scene, followed, new_days)


def _waters_to_bytes(waters: Waters) -> bytes:
    zones = json.dumps(zones_to_geojson(waters.zones))
    record = waters.record.to_bytes() if waters.record else b""
    return (
        json.dumps([vars(waters.settings), zones, waters.confirmed, waters.watched]).encode() + b"\n" + record
    )


def _waters_from_bytes(content: bytes) -> Waters:
    head, _, record = content.partition(b"\n")
    settings, zones, confirmed, watched = json.loads(head)
    return Waters(
        EventSettings(**settings),
        zones_from_geojson(zones),
        TrafficRecord.from_bytes(record) if record else None,
        list(map(tuple, confirmed)),
        list(map(tuple, watched)),
    )

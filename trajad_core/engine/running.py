"""Where the stages run: on one part, on several in memory, or as the steps of a `Work` folder."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from datetime import date
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.routine import Ships
from trajad_core.engine.stages import Asked, compare_ships, follow_ships, model_of, overlap_hours, survey_of
from trajad_core.events.rule import Scene
from trajad_core.events.rules import RULES
from trajad_core.events.settings import EventSettings
from trajad_core.model import file
from trajad_core.model.model import Model, Run
from trajad_core.progress import Progress, silent
from trajad_core.store.parts import InMemory, Part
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
from trajad_core.waters import Waters
from trajad_core.waters.record import TrafficRecord
from trajad_core.waters.zone_files import zones_from_geojson
from trajad_core.waters.zones import zones_to_geojson

Item = TypeVar("Item")
HELD_WINDOW_ROWS = 1_500_000  # fewer than a part has, as all parts stay in memory beside it


@contextmanager
def stages_for(parts: Sequence[Part], work: Work | None) -> Iterator["_AtOnce | _Held | _InParts"]:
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
        return [survey_of(self._in(waters))]

    def follow(
        self, waters: Waters, asked: Asked, model: Model | Run | None, progress: Progress
    ) -> Sequence[Tables]:
        return [follow_ships(self._in(waters), asked, model, progress)]

    def compare(
        self, waters: Waters, followed: Tables, new_days: list[date], progress: Progress
    ) -> Sequence[Tables]:
        progress(0, "Comparing ships")
        return [compare_ships(self._in(waters), followed, new_days)] if len(self._traffic.reports) else []

    def ships(self, waters: Waters, followed: Sequence[Tables]) -> Ships:
        return Ships.of(self._in(waters))


class _Held:
    """Parts that are in memory. What is worked out about each is several times as large, and is let go."""

    def __init__(self, parts: Sequence[Traffic]) -> None:
        self._parts = parts
        self._marked: list[pl.DataFrame] = []

    def survey(self, waters: Waters, progress: Progress) -> Iterable[TrafficRecord | None]:
        parts = _in_turn(self._parts, stage(progress, 0, 1, "Learning the waters"))
        return (survey_of(Scene(traffic, waters.settings, waters)) for traffic in parts)

    def follow(
        self, waters: Waters, asked: Asked, model: Model | Run | None, progress: Progress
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
        self, waters: Waters, asked: Asked, model: Model | Run | None, progress: Progress
    ) -> Sequence[Tables]:
        scorer = self._work.share(model_of(model), file.to_bytes, file.from_bytes) if model else None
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
    if record := survey_of(Scene(ships.traffic(), waters.value.settings, waters.value)):
        (folder / "record").write_bytes(record.to_bytes())
    return record is not None


def follow_part(
    folder: Path, ships: Part, waters: Shared[Waters], asked: Asked, model: Shared[Model] | None
) -> None:
    """Also hands on the reports by hour, for the windows."""
    tables, reports = _follow_and_mark(ships.traffic(), waters.value, asked, model.value if model else None)
    write_tables(tables, folder)
    if len(reports):
        write_run(reports, "hour", folder, "reports")


def _follow_and_mark(
    traffic: Traffic, waters: Waters, asked: Asked, model: Model | Run | None
) -> tuple[Tables, pl.DataFrame]:
    """The tables of one part among several, and its reports with their `hour`, if windows need them."""
    scene = Scene(copy(traffic), waters.settings, waters)  # or a part in memory would keep its trajectories
    if not (tables := follow_ships(scene, asked, model, silent)):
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
    return KeyRange(hours.first - overlap_hours(waters), hours.last + overlap_hours(waters))


def _compare_hours(
    marked: pl.DataFrame, hours: KeyRange, waters: Waters, followed: Tables, new_days: list[date]
) -> Tables:
    scene = Scene(Traffic(marked), waters.settings, waters, (hours.first * HOUR_S, (hours.last + 1) * HOUR_S))
    scene.trust_marks()
    return compare_ships(scene, followed, new_days)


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

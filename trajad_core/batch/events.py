"""`trajad events` for an archive: the order of the steps, and what is worked out across all ships.

1. Each part makes the record of its ships. Merged, the records show berths, anchorages and fairways.
2. Each part runs the rules that need no other ship, and leaves a sketch: its thinned fixes, with marks.
3. Windows of time over the sketches find the witnesses of each silence, and the ships that lie together.
   Windows over all reports find the ships that pass each other.
4. Gaps, jumps, rendezvous, close encounters and queues are told from the few fixes that bear on them, over
   the whole time. So no event is cut at the edge of a file, a part or a window.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.batch import event_steps as steps
from trajad_core.batch.archive import Archive, open_archive, stage
from trajad_core.batch.batching import Batching
from trajad_core.batch.merging import holding, merged_pieces, ranges
from trajad_core.batch.work import Done, Work, working
from trajad_core.events.finding import EventLog, apply, find_events, in_order
from trajad_core.events.kinds import KINDS, Event
from trajad_core.events.places.paths import sampled
from trajad_core.events.record import TrafficRecord
from trajad_core.events.rules import close_encounter, gap, jump, rendezvous, stopped
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone
from trajad_core.progress import Progress, part, silent
from trajad_core.tables import check_output, write_table


def events_of_archive(
    paths: Sequence[Path],
    output: Path,
    options: ImportOptions,
    settings: EventSettings | Callable[[bool], EventSettings],
    zones: Sequence[Zone],
    batching: Batching,
    progress: Progress = silent,
) -> tuple[EventLog, Summary]:
    """Write one row per event. `settings` may be a function of whether the reports turn out to be sparse."""
    with working(check_output(output, paths), batching, progress) as work:
        archive = open_archive(paths, options, work, part(progress, 0, 0.5))
        settings = settings(archive.summary.sparse) if callable(settings) else settings
        if len(archive.parts) == 1 or not archive.summary.timed:
            log = find_events(archive.parts[0].traffic(), settings, zones, part(progress, 0.5, 1))
        else:
            log = _find(archive, settings, zones, work, part(progress, 0.5, 1))
        with work.writing(output) as draft:
            write_table(log.table, draft)
    return log, archive.summary


def _find(
    archive: Archive, settings: EventSettings, zones: Sequence[Zone], work: Work, progress: Progress
) -> EventLog:
    surveying = stage(progress, 0, 0.3, "Learning where ships stay")
    surveyed = work.map(steps.survey, archive.parts, settings, progress=surveying)
    records = (TrafficRecord.from_bytes((done.folder / "record.zip").read_bytes()) for done in surveyed)
    record = TrafficRecord.merged(records)
    assert record is not None  # an archive has parts
    areas = [(zone.name, zone.area.wkb_hex, zone.report_entry) for zone in zones]
    judging = stage(progress, 0.3, 0.6, "Following each ship")
    judged = work.map(
        steps.judge, archive.parts, settings, areas, work.share(record.to_bytes()), progress=judging
    )

    sketches = merged_pieces(judged, "sketch", "hour", work, stage(progress, 0.6, 0.65, "Sorting by time"))
    # A window reads on for two days, so it takes half of what a part holds.
    spans = ranges(sketches, "hour", max(work.part_rows // 2, 1))
    windows = [(hours, holding(sketches, steps.reach(hours, settings))) for hours in spans]
    compared = work.map(
        steps.compare, windows, settings, progress=stage(progress, 0.65, 0.8, "Comparing ships")
    )

    passing = stage(progress, 0.8, 0.95, "Finding close encounters")
    by_hour = merged_pieces(judged, "reports", "hour", work, passing)
    windows = [
        (hours, holding(by_hour, (hours[0] - 1, hours[1] + 1)))
        for hours in ranges(by_hour, "hour", work.part_rows)
    ]
    passed = work.map(steps.passings, windows, settings, progress=passing)
    record = replace(record, tables={**record.tables, "clearances": _reduced(passed, "clearances", sampled)})

    joining = stage(progress, 0.95, 1, "Joining meetings")
    paired = merged_pieces(compared, "rendezvous", "first_ship", work, joining)
    groups = [
        (ships, holding(paired, ships)) for ships in ranges(paired, "first_ship", max(work.part_rows // 4, 1))
    ]
    tables = [_all([*judged, *work.map(steps.meetings, groups, settings, progress=joining)], "events")]
    for kind, done, rule in (("jump", judged, _jumps), ("gap", compared, _gaps)):
        if (reports := steps.merged(_all(done, kind))).height:
            tables.append(
                apply({kind: rule}, Scene(Traffic(reports, archive.summary), settings, (), record))[0]
            )
    if (close := _all(passed, "close_encounter")).height:
        scene, close = steps.cited_scene(close, ("fix", "other_fix"), settings, record)
        tables.append(apply({"close_encounter": partial(close_encounter.described, close=close)}, scene)[0])
    if (stops := _all(judged, "stopped")).height:  # a queue has ships of many parts
        scene, stops = steps.cited_scene(stops, ("first",), settings, record)
        tables.append(apply({"stopped": lambda scene: stopped.described(scene.fixes, stops)}, scene)[0])
    return EventLog(
        in_order(pl.concat(tables)), record.learnt_stays(settings).outlines(), _rules_off(judged, settings)
    )


def _rules_off(judged: Sequence[Done], settings: EventSettings) -> dict[str, str]:
    """A rule is off only if no part had what it needs, or all together lack two ships to compare."""
    offs = [done.result["off"] for done in judged]
    why: dict[str, str | None] = {kind: offs[0][kind] for kind in KINDS if all(kind in off for off in offs)}
    why["rendezvous"] = rendezvous.why_off(sum(done.result["rendezvous"] for done in judged), settings)
    why["close_encounter"] = close_encounter.why_off(sum(done.result["close_encounter"] for done in judged))
    return {kind: reason for kind in KINDS if (reason := why.get(kind))}


def _files(done: Sequence[Done], name: str) -> list[Path]:
    return [each.folder / f"{name}.parquet" for each in done]


def _all(done: Sequence[Done], name: str) -> pl.DataFrame:
    return pl.concat([pl.read_parquet(path.read_bytes()) for path in _files(done, name)], how="diagonal")


def _reduced(done: Sequence[Done], name: str, merge: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """As `merge` of all the steps' tables, which are never held together."""
    kept = _all(done[:1], name)
    for each in done[1:]:
        kept = merge(pl.concat([kept, _all([each], name)]))
    return kept


def _jumps(scene: Scene) -> list[Event]:
    scene.jumps = np.flatnonzero(steps.marks(scene.fixes, steps.BEGINS))
    scene.before_wild_fixes = np.flatnonzero(steps.marks(scene.fixes, steps.BEFORE_WILD))
    return jump.find(scene)


def _gaps(scene: Scene) -> list[Event]:
    fixes = scene.fixes
    at = np.flatnonzero(steps.marks(fixes, steps.BEGINS))
    return gap.described(
        scene, fixes, at, *(steps.marks(fixes, name)[at] for name in ("usual_s", "nearest_nm"))
    )

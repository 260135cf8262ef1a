"""`trajad events` for an archive: the order of the steps, and what is worked out across all ships.

1. Each part says where its ships lie still, pass and stop. Berths, anchorages and fairways are learnt from
   all of them, in tables that grow with the waters and not with the time.
2. Each part runs the rules that need no other ship, and leaves a sketch: its thinned fixes, with marks.
3. Windows of time over the sketches find the witnesses of each silence, and the ships that lie together.
4. Gaps, jumps and rendezvous are told from the few fixes that bear on them, over the whole time. So no event
   is cut at the edge of a file, a part or a window.
"""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.batch import event_steps as steps
from trajad_core.batch.archive import Archive, open_archive, stage
from trajad_core.batch.batching import Batching
from trajad_core.batch.shelf import Shelf, scan
from trajad_core.batch.work import Done, Work, working
from trajad_core.events.finding import EventLog, apply, find_events, in_order
from trajad_core.events.kinds import KINDS, Event
from trajad_core.events.places.fairways import Fairways, added
from trajad_core.events.places.stays import PASSING_STEPS, Stays, busiest
from trajad_core.events.rules import gap, jump
from trajad_core.events.rules.sudden_stop import few_at_each_spot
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
    def shared(frame: pl.DataFrame) -> Path:
        frame.write_parquet(content := io.BytesIO())
        return work.share(content.getvalue())

    def passers(spots: pl.DataFrame) -> pl.DataFrame:
        where, looking = (
            shared(spots.select("spot", "place", "lat", "lon")),
            stage(progress, 0.25, 0.4, "Finding fairways"),
        )
        nearest = pl.col("apart_nm").rank("ordinal").over("spot") <= PASSING_STEPS
        found = work.map(steps.passers, archive.parts, where, progress=looking)
        return _reduced(found, "passers", lambda passers: passers.filter(nearest))

    surveying = stage(progress, 0, 0.25, "Learning where ships stay")
    surveyed = work.map(steps.survey, archive.parts, settings, progress=surveying)
    begins_s = min(done.result for done in surveyed)
    stays = Stays.among(_reduced(surveyed, "spots", busiest), settings, begins_s, passers)
    known = (
        shared(stays.spots.select("kind", "lat", "lon", "reach_nm", "hours")),
        shared(pl.DataFrame({"cell": Fairways.among(_reduced(surveyed, "uses", added)).cells})),
        shared(_reduced(surveyed, "stops", few_at_each_spot)),
    )
    areas = [(zone.name, zone.area.wkb_hex, zone.report_entry) for zone in zones]
    judging = stage(progress, 0.4, 0.7, "Following each ship")
    judged = work.map(steps.judge, archive.parts, settings, areas, *known, progress=judging)

    sketches = Shelf.of(_files(judged, "sketch"), "hour", work, stage(progress, 0.7, 0.75, "Sorting by time"))
    # A window reads on for two days, so it takes half of what a part holds.
    spans = sketches.ranges("hour", max(work.part_rows // 2, 1))
    windows = [(hours, sketches.holding(steps.reach(hours, settings))) for hours in spans]
    compared = work.map(
        steps.compare, windows, settings, progress=stage(progress, 0.75, 0.95, "Comparing ships")
    )

    joining = stage(progress, 0.95, 1, "Joining meetings")
    paired = Shelf.of(_files(compared, "rendezvous"), "first_ship", work, joining)
    groups = [
        (ships, paired.holding(ships)) for ships in paired.ranges("first_ship", max(work.part_rows // 4, 1))
    ]
    tables = [_all([*judged, *work.map(steps.meetings, groups, settings, progress=joining)], "events")]
    for kind, done, rule in (("jump", judged, _jumps), ("gap", compared, _gaps)):
        if (reports := steps.merged(_all(done, kind))).height:
            tables.append(apply({kind: rule}, Scene(Traffic(reports, archive.summary), settings, ()))[0])
    # A rule is off only if no part had what it needs.
    off = {kind: judged[0].result[kind] for kind in KINDS if all(kind in done.result for done in judged)}
    return EventLog(in_order(pl.concat(tables)), stays.outlines(), off)


def _files(done: Sequence[Done], name: str) -> list[Path]:
    return [each.folder / f"{name}.parquet" for each in done]


def _all(done: Sequence[Done], name: str) -> pl.DataFrame:
    return pl.concat([scan([path]).collect() for path in _files(done, name)], how="diagonal")


def _reduced(done: Sequence[Done], name: str, reduce: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """As `reduce` of all the steps' tables, which are never held together."""
    kept = _all(done[:1], name)
    for each in done[1:]:
        kept = reduce(pl.concat([kept, _all([each], name)]))
    return kept


def _jumps(scene: Scene) -> list[Event]:
    jumps, strays = (np.flatnonzero(steps.marks(scene.fixes, mark)) for mark in (steps.BEGINS, steps.STRAYS))
    return jump.find(scene.knowing(jumps=jumps, strays=strays))


def _gaps(scene: Scene) -> list[Event]:
    fixes = scene.fixes
    at = np.flatnonzero(steps.marks(fixes, steps.BEGINS))
    return gap.described(fixes, at, *(steps.marks(fixes, name)[at] for name in ("usual_s", "nearest_nm")))

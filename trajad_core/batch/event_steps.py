"""The steps of `events.py` that run on one part, one window of time, or some ships' meetings."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.cleaning.reports import by_ships
from trajad_core.ais.traffic import Traffic
from trajad_core.batch.archive import Part
from trajad_core.batch.merging import gather, write_run
from trajad_core.events.finding import RULES, apply
from trajad_core.events.fixes import Fixes
from trajad_core.events.places.passings import LONGEST_STEP_S, passings_of
from trajad_core.events.places.paths import sampled
from trajad_core.events.record import TrafficRecord
from trajad_core.events.rules import close_encounter, gap, rendezvous, stopped
from trajad_core.events.scene import Scene, clearances_of
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone
from trajad_core.store.pieces import KeyRange, Piece

ACROSS_SHIPS = ("gap", "jump", "rendezvous", "close_encounter", "stopped")
FIX = ("mmsi", "track", "time")  # what tells one fix from all others
TOLD = (*FIX, "lat", "lon", "name", "ship_type", "trajectory_id")  # all that an event takes from a report
BEGINS = "begins"  # in an excerpt, marks the fix at which a step of interest begins
PARTICULARS = ("sog", "length", "status")  # what a close encounter takes besides
BEFORE_WILD = "before_wild"  # and the fix before a wild one


def survey(folder: Path, part: Part, settings: EventSettings) -> None:
    """Write the record of these ships."""
    scene = Scene(part.traffic(), settings)
    # Ships pass those of other parts too, so passings are left to the windows of time.
    scene.passings = passings_of(scene.fixes, np.zeros(len(scene.fixes.thinned), bool))
    (folder / "record.zip").write_bytes(scene.recorded().to_bytes())


def judge(
    folder: Path, part: Part, settings: EventSettings, areas: Sequence[tuple[str, str, bool]], record: Path
) -> dict[str, Any]:
    """Write these ships' own events, their jumps and their sketch; return what tells which rules are off."""
    zones = [Zone(name, shapely.from_wkb(area), report_entry) for name, area, report_entry in areas]
    scene = Scene(part.traffic(), settings, zones, TrafficRecord.from_bytes(record.read_bytes()))
    events, off = apply({kind: rule for kind, rule in RULES.items() if kind not in ACROSS_SHIPS}, scene)
    events.write_parquet(folder / "events.parquet")

    fixes, thinned = scene.fixes, scene.fixes.thinned
    _citing(thinned, stopped.in_the_way(scene), "first").write_parquet(folder / "stopped.parquet")
    before_wild = _reports(fixes, scene.before_wild_fixes).with_columns(pl.lit(True).alias(BEFORE_WILD))
    pl.concat([_excerpt(fixes, scene.jumps), before_wild], how="diagonal").write_parquet(
        folder / "jump.parquet"
    )

    hour, silences = pl.col("time").dt.epoch("s") // 3600, np.flatnonzero(scene.silent)
    usual_s = np.full(len(thinned), np.nan)  # a number only before a silence
    usual_s[silences] = fixes.intervals_s(thinned.row[silences])[0]
    sketch = _reports(thinned, np.arange(len(thinned))).with_columns(
        hour=hour,
        idle=rendezvous.idling(scene),
        silent=scene.silent,
        usual_s=usual_s,
        suspect=np.isin(np.arange(len(thinned)), gap.unexplained(scene)),
    )
    write_run(sketch, "hour", folder, "sketch")
    reports = scene.traffic.reports.select(
        pl.selectors.by_name(*TOLD, *PARTICULARS, require_all=False), hour=hour
    )
    write_run(reports, "hour", folder, "reports")
    return {
        "off": off,
        "rendezvous": fixes.tracks_heard_every(settings.bridge_minutes * 60),
        "close_encounter": fixes.tracks_heard_every(LONGEST_STEP_S),
    }


def _window(pieces: Sequence[Piece], hours: tuple[int, int], settings: EventSettings) -> Scene:
    reports = pl.concat(by_ships(gather(pieces, "hour", hours).drop("hour")), rechunk=True)
    return Scene(Traffic(reports), settings)


def passings(folder: Path, window: tuple[KeyRange, list[Piece]], settings: EventSettings) -> None:
    """Write how close ships passed in these hours, and the close passings with the reports that they cite."""
    (first_hour, last_hour), files = window
    scene = _window(files, (first_hour - 1, last_hour + 1), settings)
    scene.passings = scene.passings.filter((pl.col("time_s") // 3600).is_between(first_hour, last_hour))
    sampled(clearances_of(scene.fixes, scene.passings)).write_parquet(folder / "clearances.parquet")
    close = close_encounter.close_passings(scene)
    _citing(scene.fixes, close, "fix", "other_fix").write_parquet(folder / "close_encounter.parquet")


def _citing(fixes: Fixes, table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """With the reports themselves in these columns of fixes, so that the table stands without its scene."""
    return table.with_columns(_reports(fixes, table[name].to_numpy()).to_struct(name) for name in columns)


def cited_scene(
    table: pl.DataFrame, columns: Sequence[str], settings: EventSettings, record: TrafficRecord
) -> tuple[Scene, pl.DataFrame]:
    """The reverse of `_citing`: a scene of the cited reports, and the table with its fixes."""
    cited = pl.concat(table[name].struct.unnest() for name in columns)
    reports = cited.unique(FIX).sort("mmsi", "time", "lat", "lon")
    scene = Scene(Traffic(reports.cast({pl.String: pl.Categorical})), settings, (), record)
    rows = cited.join(reports.with_row_index("row"), FIX, "left", maintain_order="left")["row"].to_numpy()
    fixes = np.split(scene.fixes.at_rows(rows), len(columns))
    return scene, table.with_columns(map(pl.Series, columns, fixes))


def reach(hours: KeyRange, settings: EventSettings) -> tuple[int, int]:
    """The hours that bear on what begins in these."""
    margin_h = 1 + math.ceil(max(settings.bridge_minutes, settings.gap_minutes) / 60)
    return hours[0] - margin_h, hours[1] + margin_h + math.ceil(settings.gap_longest_hours)


def compare(folder: Path, window: tuple[KeyRange, list[Piece]], settings: EventSettings) -> None:
    """Write the witnessed silences, and the steps of ships that lie together, that begin in these hours."""
    hours, sketches = window
    first_hour, last_hour = reach(hours, settings)
    start_s, end_s, margin_s = hours[0] * 3600, (hours[1] + 1) * 3600, (hours[0] - first_hour) * 3600
    scene = _window(sketches, (first_hour, last_hour), settings)
    fixes = scene.fixes.thinned
    goes_on, own = np.isfinite(fixes.step_s), (fixes.time_s >= start_s) & (fixes.time_s < end_s)

    usual_s = marks(fixes, "usual_s")
    suspect, silences = (
        np.flatnonzero(marks(fixes, "suspect") & own),
        np.flatnonzero(goes_on & marks(fixes, "silent")),
    )
    at, nearest_nm = gap.witnessed(scene, suspect, silences)
    _excerpt(fixes, at, usual_s=usual_s[at], nearest_nm=nearest_nm).write_parquet(folder / "gap.parquet")

    idle = marks(fixes, "idle") & goes_on & (fixes.time_s < end_s + margin_s)
    pairs = rendezvous.pairs(scene, idle)
    # Both ships' steps go under the first ship of the pair, so that one later step has all of a meeting.
    steps = pairs.unpivot(["fix", "other_fix"], index="ship").select("ship", "value").unique()
    first_ship = fixes.reports["mmsi"].gather(fixes.row[np.searchsorted(fixes.ship, steps["ship"])])
    at = steps["value"].to_numpy()
    paired = _excerpt(fixes, at, silent=marks(fixes, "silent")[at]).with_columns(
        first_ship=pl.concat([first_ship] * 2)
    )
    write_run(paired, "first_ship", folder, "rendezvous")


def meetings(folder: Path, group: tuple[KeyRange, list[Piece]], settings: EventSettings) -> None:
    """Write the rendezvous whose first ship is among these."""
    ships, excerpts = group
    scene = Scene(Traffic(merged(gather(excerpts, "first_ship", ships))), settings, ())
    thinned = scene.fixes.thinned
    scene.silent = thinned.reports["silent"].fill_null(False).to_numpy()[thinned.row]
    events, _ = apply(
        {"rendezvous": lambda scene: rendezvous.described(scene, marks(thinned, BEGINS))}, scene
    )
    theirs = (pl.col("mmsi") >= ships[0]) & (pl.col("mmsi") <= ships[1])
    events.filter(theirs).write_parquet(folder / "events.parquet")


def marks(fixes: Fixes, column: str) -> np.ndarray:
    return fixes.reports[column].to_numpy()[fixes.row]


def _reports(fixes: Fixes, at: np.ndarray) -> pl.DataFrame:
    told = fixes.reports.select(name for name in TOLD if name in fixes.reports.columns)
    return told[fixes.row[at]].cast({pl.Categorical: pl.String})


def _excerpt(fixes: Fixes, at: np.ndarray, **numbers: np.ndarray) -> pl.DataFrame:
    """The reports at both ends of these steps, with numbers for those at which they begin."""
    begin = _reports(fixes, at).with_columns(pl.lit(True).alias(BEGINS), **numbers)
    return pl.concat(
        [begin, _reports(fixes, at + 1).with_columns(pl.lit(False).alias(BEGINS))], how="diagonal"
    )


def merged(excerpts: pl.DataFrame) -> pl.DataFrame:
    """Each fix once, marked if any excerpt marks it, in the order of a Traffic's reports."""
    marked = pl.selectors.by_name(BEGINS, BEFORE_WILD, require_all=False)
    excerpts = excerpts.with_columns(marked.fill_null(False)).sort(BEGINS, descending=True)
    once = excerpts.with_columns(marked.any().over(FIX)).unique(FIX, keep="first", maintain_order=True)
    return once.sort("mmsi", "time", "lat", "lon")

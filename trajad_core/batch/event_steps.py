"""The steps of `events.py` that run on one part, one window of time, or some ships' meetings."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.cleaning.reports import by_ships
from trajad_core.ais.traffic import Traffic
from trajad_core.batch.archive import Part
from trajad_core.batch.shelf import Keys, gather, scan, write_sorted
from trajad_core.events.finding import RULES, apply
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import RuleOff
from trajad_core.events.places.fairways import Fairways, uses_of
from trajad_core.events.places.stays import Stays, busiest, passers_of, spots_of
from trajad_core.events.rules import gap, rendezvous, sudden_stop
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone

ACROSS_SHIPS = ("gap", "jump", "rendezvous")
FIX = ("mmsi", "track", "time")  # what tells one fix from all others
TOLD = (*FIX, "lat", "lon", "name", "ship_type", "trajectory_id")  # all that an event takes from a report
BEGINS = "begins"  # in an excerpt, marks the fix at which a step of interest begins
STRAYS = "strays"  # and the fix before a wild one


def survey(folder: Path, part: Part, settings: EventSettings) -> float:
    """Write where these ships lay still, passed and stopped briskly; return when they are first heard."""
    scene = Scene(part.traffic(), settings, ())
    thinned = scene.fixes.thinned
    busiest(_numbered(spots_of(thinned, scene.slow, settings), part)).write_parquet(folder / "spots.parquet")
    uses_of(thinned, scene.slow, settings.shore_m).write_parquet(folder / "uses.parquet")
    try:
        fixes, stops, _ = sudden_stop.brisk_stops(scene)
    except RuleOff:
        fixes, stops = thinned, Stretches.of_steps(np.zeros(0, bool))
    sudden_stop.stop_spots(fixes, stops).write_parquet(folder / "stops.parquet")
    return scene.fixes.time_s.min()


def passers(folder: Path, part: Part, spots: Path) -> None:
    fixes = Fixes.of(part.reports().select(*FIX, "lat", "lon").collect()).thinned
    _numbered(passers_of(scan([spots]).collect(), fixes), part).write_parquet(folder / "passers.parquet")


def _numbered(table: pl.DataFrame, part: Part) -> pl.DataFrame:
    return table.with_columns(pl.col("ship") + part.ships_before)


def judge(
    folder: Path,
    part: Part,
    settings: EventSettings,
    areas: Sequence[tuple[str, str, bool]],
    stays: Path,
    fairways: Path,
    stops: Path,
) -> dict[str, str]:
    """Write these ships' own events, their jumps and their sketch; return the rules that could not run."""
    zones = [Zone(name, shapely.from_wkb(area), report_entry) for name, area, report_entry in areas]
    scene = Scene(part.traffic(), settings, zones).knowing(
        stays=Stays(scan([stays]).collect()), fairways=Fairways(scan([fairways]).collect()["cell"].to_numpy())
    )
    rules = {kind: rule for kind, rule in RULES.items() if kind not in ACROSS_SHIPS}
    rules["sudden_stop"] = partial(sudden_stop.find, every_stop=scan([stops]).collect())
    events, off = apply(rules, scene)
    events.write_parquet(folder / "events.parquet")

    strays = _reports(scene.fixes, scene.strays).with_columns(pl.lit(True).alias(STRAYS))
    pl.concat([_excerpt(scene.fixes, scene.jumps), strays], how="diagonal").write_parquet(
        folder / "jump.parquet"
    )

    thinned = scene.fixes.thinned
    silences, usual_s, suspect = gap.own_silences(scene)
    unmarked = pl.repeat(None, len(thinned), dtype=pl.Float64, eager=True)
    sketch = _reports(thinned, np.arange(len(thinned))).with_columns(
        hour=pl.col("time").dt.epoch("s") // 3600,
        lingering=scene.lingering,
        usual_s=unmarked.scatter(silences, usual_s).fill_null(np.nan),  # a number only before a silence
        suspect=np.isin(np.arange(len(thinned)), suspect),
    )
    write_sorted(sketch, "hour", folder / "sketch.parquet")
    return off


def reach(hours: Keys, settings: EventSettings) -> Keys:
    """The hours that bear on what begins in these."""
    margin_h = 1 + math.ceil(max(settings.bridge_minutes, settings.gap_minutes) / 60)
    return hours[0] - margin_h, hours[1] + margin_h + math.ceil(settings.gap_longest_hours)


def compare(folder: Path, window: tuple[Keys, list[Path]], settings: EventSettings) -> None:
    """Write the witnessed silences, and the steps of ships that lie together, that begin in these hours."""
    hours, sketches = window
    first_hour, last_hour = reach(hours, settings)
    start_s, end_s, margin_s = hours[0] * 3600, (hours[1] + 1) * 3600, (hours[0] - first_hour) * 3600
    reports = pl.concat(
        by_ships(gather(sketches, "hour", (first_hour, last_hour)).drop("hour")), rechunk=True
    )
    scene = Scene(Traffic(reports), settings, ())
    fixes = scene.fixes.thinned
    goes_on, own = np.isfinite(fixes.step_s), (fixes.time_s >= start_s) & (fixes.time_s < end_s)

    usual_s = marks(fixes, "usual_s")
    suspect, silences = (
        np.flatnonzero(marks(fixes, "suspect") & own),
        np.flatnonzero(goes_on & (usual_s >= 0)),
    )
    at, nearest_nm = gap.witnessed(scene, suspect, silences)
    _excerpt(fixes, at, usual_s=usual_s[at], nearest_nm=nearest_nm).write_parquet(folder / "gap.parquet")

    lingering = marks(fixes, "lingering") & goes_on & (fixes.time_s < end_s + margin_s)
    pairs = rendezvous.pairs(scene.knowing(lingering=lingering))
    # Both ships' steps go under the first ship of the pair, so that one later step has all of a meeting.
    steps = pairs.unpivot(["fix", "other_fix"], index="ship").select("ship", "value").unique()
    first_ship = fixes.reports["mmsi"].gather(fixes.row[np.searchsorted(fixes.ship, steps["ship"])])
    paired = _excerpt(fixes, steps["value"].to_numpy()).with_columns(first_ship=pl.concat([first_ship] * 2))
    write_sorted(paired, "first_ship", folder / "rendezvous.parquet")


def meetings(folder: Path, group: tuple[Keys, list[Path]], settings: EventSettings) -> None:
    """Write the rendezvous whose first ship is among these."""
    ships, excerpts = group
    scene = Scene(Traffic(merged(gather(excerpts, "first_ship", ships))), settings, ())
    scene.knowing(lingering=marks(scene.fixes.thinned, BEGINS))
    events, _ = apply({"rendezvous": rendezvous.find}, scene)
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
    marked = pl.selectors.by_name(BEGINS, STRAYS, require_all=False)
    excerpts = excerpts.with_columns(marked.fill_null(False)).sort(BEGINS, descending=True)
    once = excerpts.with_columns(marked.any().over(FIX)).unique(FIX, keep="first", maintain_order=True)
    return once.sort("mmsi", "time", "lat", "lon")

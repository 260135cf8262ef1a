"""A ship enters one of the analyst's zones, or slows or stops in it, as when it drags an anchor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.speeds import MOVING_KN, UNDER_WAY_KN
from trajad_core.ais.steps import changes, runs, spread
from trajad_core.events.rule import HOUR_S, Measure, Need, Rule, Scene
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.passages import OWN_SLOT_S, OWN_SLOTS, cruising_kn
from trajad_core.motion.settings import Setting
from trajad_core.words import duration_text

CHUNK = 32  # steps that share one bounding box
STEPS_AT_ONCE = 100_000  # each is a Python object while it is tested
SAMPLE_FIXES, FIXES_AT_ONCE = 2000, 3_000_000
MANY_ZONES = 8  # over one chunk: its steps are then quicker to test than its box
SAME_VISIT_S = 15 * 60  # a ship on the boundary wavers in and out
SILENT_VISIT_S = 24 * 3600  # unheard inside a zone, a ship is still on the same visit
SLOW_FOR_S = 60
WELL_BELOW = 0.7  # of a speed. An anchor on the seabed takes a third to a half off it.
HELD_S = 5 * 60  # over this long, neither the GPS nor times rounded to the minute fake such a loss
# These are slow for reasons of their own.
WORKING_TYPES = ("Fishing", "Tug", "Dredger", "Leisure", "Pilot", "Service")
# A ship on passage makes good this share of its way, an hour before and after.
PASSAGE_S, STRAIGHT = HOUR_S, 0.75
MERCHANT_KN = 8.0  # a boat that never goes faster is mostly a trawler
SETTINGS = (
    Setting("zone_slow_kn", 3.0, (0.5, 20), "Slow under (kn)",
            "A ship also counts as slow well below both its own speed and the lane's."),
)  # fmt: skip


def needs(scene: Scene) -> list[Need]:
    return [Need(np.full(len(scene.fixes.mmsi_of_ships), bool(scene.waters.zones)), "It needs zones.")]


def follow(scene: Scene) -> pl.DataFrame:
    areas = scene.waters.zone_areas.geometries
    # Large zones that overlap hold the same fixes many times over, so they are taken a few at a time.
    sample = np.arange(0, len(scene.fixes), len(scene.fixes) // SAMPLE_FIXES + 1)
    zone, _ = shapely.STRtree(shapely.points(scene.fixes.lon[sample], scene.fixes.lat[sample])).query(areas)
    fixes_inside = np.bincount(zone, minlength=len(areas)) * len(scene.fixes) / len(sample)
    lots = np.split(np.arange(len(areas)), runs(changes(np.cumsum(fixes_inside) // FIXES_AT_ONCE))[1:-1])
    touches = (_touches(scene, areas[lot]).with_columns(pl.col("zone") + lot[0]) for lot in lots)
    visits = _with_speeds(scene, pl.concat(_visits(scene, each) for each in touches))
    slow = pl.max_horizontal("stopped_s", "slow_s") >= SLOW_FOR_S
    crept = (pl.col("held_kn") < scene.settings.zone_slow_kn) & pl.col("seen")
    visits = visits.with_columns(slow=slow | crept).filter(
        pl.col("report_entry") | pl.col("slow") | pl.col("held_back")
    )
    return _rated(_placed(scene, visits))


def _touches(scene: Scene, areas: np.ndarray) -> pl.DataFrame:
    """The fixes `inside` each `zone`, and both ends of each step that crosses one with no fix in it."""
    fixes = scene.fixes
    starts = np.arange(0, len(fixes), CHUNK)
    chunks = Stretches(starts, np.minimum(starts + CHUNK, len(fixes)) - 1)
    following = np.minimum(chunks.last + 1, len(fixes) - 1)
    corners = [
        pick(pick.reduceat(axis, starts), axis[following])
        for pick in (np.minimum, np.maximum)
        for axis in (fixes.lon, fixes.lat)
    ]
    boxes = shapely.box(*corners)
    zone, chunk = shapely.STRtree(boxes).query(areas)

    # Most chunks are far from every zone, or deep inside one. Only the others are tested step by step.
    on_edge = np.bincount(chunk, minlength=len(starts)) > MANY_ZONES
    zone, chunk = zone[~on_edge[chunk]], chunk[~on_edge[chunk]]
    deep = shapely.contains_properly(areas[zone], boxes[chunk])
    on_edge[chunk[~deep & shapely.intersects(areas[zone], boxes[chunk])]] = True
    deep &= ~on_edge[chunk]
    fix, owner = chunks.where(chunk[deep]).fixes()
    touches = [pl.DataFrame({"zone": zone[deep][owner], "fix": fix, "inside": np.ones(len(fix), bool)})]
    near = chunks.where(on_edge).fixes()[0]
    touches += [_touched(scene, areas, lot) for lot in np.array_split(near, len(near) // STEPS_AT_ONCE + 1)]
    return pl.concat(touches).sort("zone", "fix")


def _touched(scene: Scene, areas: np.ndarray, at: np.ndarray) -> pl.DataFrame:
    fixes = scene.fixes
    following = np.minimum(at + 1, len(fixes) - 1)
    sailed = (fixes.step_s[at] <= scene.settings.bridge_minutes * 60) & ~impossible(
        fixes.step_nm[at], fixes.step_s[at]
    )
    sailed &= np.abs(fixes.lon[following] - fixes.lon[at]) < 180
    ends = np.column_stack([at, np.where(sailed, following, at)])
    steps = shapely.linestrings(fixes.lon[ends], fixes.lat[ends])
    zone, step = shapely.STRtree(steps).query(areas)
    begins_inside, ends_inside = (
        shapely.intersects_xy(areas[zone], fixes.lon[end[step]], fixes.lat[end[step]]) for end in ends.T
    )
    crosses = ~begins_inside & ~ends_inside & sailed[step]
    crosses[crosses] = shapely.intersects(areas[zone[crosses]], steps[step[crosses]])
    return pl.DataFrame(
        {
            "zone": np.concatenate([zone[begins_inside], zone[crosses], zone[crosses]]),
            "fix": np.concatenate([at[step[begins_inside]], *ends[step[crosses]].T]),
            "inside": np.arange(begins_inside.sum() + 2 * crosses.sum()) < begins_inside.sum(),
        }
    )


def _visits(scene: Scene, touches: pl.DataFrame) -> pl.DataFrame:
    """One row for each visit. Its times count only steps that were heard, with both ends inside."""
    fixes, settings = scene.fixes, scene.settings
    zone, fix, inside = (touches[name].to_numpy() for name in ("zone", "fix", "inside"))
    next_fix = np.append(fix[1:], fix[-1:])
    break_s = fixes.seconds(Stretches(fix, next_fix))
    in_a_row = (next_fix == fix + 1) & inside & np.roll(inside, -1)
    goes_on = ~np.roll(changes(zone), -1) & (break_s <= np.where(in_a_row, SILENT_VISIT_S, SAME_VISIT_S))
    goes_on |= (
        ~inside
        & (next_fix == fix + 1)
        & ~np.roll(changes(zone) | inside, -1)
        & (break_s <= settings.bridge_minutes * 60)
    )
    stays_in = goes_on & in_a_row
    silent = _silent(scene, fix)
    inside_s = np.where(stays_in & ~silent, break_s, 0)
    sog = fixes.sog[fix]
    faster_kn = np.maximum(sog, fixes.sog[next_fix])
    slowest = pl.when("inside").then("sog").otherwise(pl.col("sog") + 1000).fill_nan(500).arg_min()
    begins = ~np.roll(goes_on, 1)
    own_kn = spread(
        cruising_kn(fixes.thinned, fixes.track[fix[begins]], fixes.time_s[fix[begins]]), runs(begins)
    )
    steps = touches.with_columns(
        visit=np.cumsum(begins),
        own_kn=own_kn,
        slowed_s=inside_s * (faster_kn < WELL_BELOW * own_kn),
        sog=sog,
        enters=inside & ~np.roll(stays_in, 1),
        inside_s=inside_s,
        unheard_s=np.where(stays_in & silent, break_s, 0),
        stopped_s=inside_s * (faster_kn < MOVING_KN),
        slow_s=inside_s * (faster_kn < settings.zone_slow_kn),
    )
    return steps.group_by("visit", maintain_order=True).agg(
        pl.first("zone", "own_kn"),
        pl.col("enters", "inside_s", "unheard_s", "stopped_s", "slow_s", "slowed_s").sum(),
        first=pl.first("fix"),
        last=pl.last("fix"),
        entry=pl.col("fix").get(pl.col("inside").arg_max()),
        slowest=pl.col("fix").get(slowest),
        slow_kn=pl.when(pl.col("slow_s") > 0).then("sog").median(),
        slowed_kn=pl.when(pl.col("slowed_s") > 0).then("sog").median(),
    )


def _silent(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether the ship goes unheard after each of these fixes."""
    fixes = scene.fixes
    silences = fixes.thinned.row[scene.silent]
    return np.isin(fixes.row[at], silences) | (fixes.step_s[at] > scene.settings.bridge_minutes * 60)


def _with_speeds(scene: Scene, visits: pl.DataFrame) -> pl.DataFrame:
    """With the speed that the ship held there, its own, the lane's, and whether it was `held_back`."""
    fixes, longest_s = scene.fixes, scene.settings.bridge_minutes * 60
    entered = visits["enters"].to_numpy() > 0
    at = np.where(entered, visits["slowest"], visits["first"])
    crossing = Stretches(at, at + ~entered)
    margin_s = np.maximum(HELD_S - fixes.seconds(crossing), 0) / 2
    # The ship may have slowed just before the zone or just after, so the slowest of three spans counts.
    spans = [
        Stretches(
            fixes.reach(at, -before * margin_s, longest_s),
            fixes.reach(crossing.last, (2 - before) * margin_s, longest_s),
        )
        for before in (0, 1, 2)
    ]
    sailed_nm = np.append(0, np.cumsum(fixes.step_nm))
    seconds = np.array([fixes.seconds(span) for span in spans])
    knots = (
        np.array([sailed_nm[span.last] - sailed_nm[span.first] for span in spans])
        * 3600
        / np.maximum(seconds, 1)
    )
    silences = np.sort(fixes.at_rows(fixes.thinned.row[scene.silent]))
    heard = np.array(
        [np.searchsorted(silences, span.first) == np.searchsorted(silences, span.last) for span in spans]
    )
    knots[(seconds < 0.8 * HELD_S) | ~heard] = np.inf
    held_kn, held_s = knots.min(axis=0), seconds[knots.argmin(axis=0), np.arange(len(at))]
    # Between sparse positions a ship that turns seems slow, so a reported speed must agree.
    there_kn = np.fmin(fixes.sog[crossing.first], fixes.sog[crossing.last])
    seen = np.isfinite(held_kn) & ~(WELL_BELOW * there_kn > np.maximum(held_kn, UNDER_WAY_KN))

    own_kn, lane_kn = visits["own_kn"].to_numpy(), np.full(len(at), np.nan)
    below_own = seen & (held_kn < WELL_BELOW * own_kn)
    ask = below_own | (held_kn < scene.settings.zone_slow_kn) | (visits["slow_s"].to_numpy() > 0)
    sheltered = np.zeros(len(at), bool)
    if ask.any():
        lat, lon = fixes.lat[at[ask]], fixes.lon[at[ask]]
        lane_kn[ask], sheltered[ask] = (
            scene.waters.passing.usual_kn(lat, lon),
            scene.waters.sheltered(lat, lon),
        )
    way = Stretches(fixes.reach(at, -PASSAGE_S, longest_s), fixes.reach(at, PASSAGE_S, longest_s))
    on_passage = fixes.miles(way) >= STRAIGHT * (sailed_nm[way.last] - sailed_nm[way.first])
    there, first = fixes.take(at), visits["first"].to_numpy()
    return visits.with_columns(
        report_entry=np.array([zone.report_entry for zone in scene.waters.zones])[visits["zone"]],
        fix=at,
        held_kn=held_kn,
        held_s=held_s,
        seen=seen,
        lane_kn=lane_kn,
        held_back=below_own
        & (held_kn > MOVING_KN)
        & ~(held_kn >= WELL_BELOW * lane_kn)
        & ~sheltered
        & on_passage,
        as_others=sheltered | (seen & (held_kn >= WELL_BELOW * lane_kn)),
        on_passage=on_passage,
        at_work=there.says("ship_type", *WORKING_TYPES) | there.says("status", "Fishing", "Towing"),
        seen_entering=(first > 0) & (fixes.step_s[first - 1] <= longest_s)
        | (first < visits["entry"].to_numpy()),
    )


def _placed(scene: Scene, visits: pl.DataFrame) -> pl.DataFrame:
    """With what the event takes from the reports. A crossing between two reports lies on the step."""
    fixes = scene.fixes
    first, last, entry = (visits[name].to_numpy() for name in ("first", "last", "entry"))
    at = np.where(visits["slow"] | visits["held_back"], visits["fix"], entry)
    lat, lon = fixes.lat[at], fixes.lon[at]
    crossed = np.flatnonzero(visits["enters"].to_numpy() == 0)
    areas = [scene.waters.zones[zone].area for zone in visits["zone"].gather(crossed)]
    lon[crossed], lat[crossed] = _middles_inside(fixes, first[crossed], areas)
    return visits.with_columns(
        *fixes.spans(Stretches(first, last), at).drop("lat", "lon"),
        zone=pl.Series([zone.name for zone in scene.waters.zones]).gather(visits["zone"]),
        lat=lat,
        lon=lon,
        entry_kn=np.where(visits["enters"].to_numpy() > 0, fixes.sog[entry], fixes.step_kn[first]),
    )


def _middles_inside(fixes: Fixes, steps: np.ndarray, areas: Sequence[shapely.Geometry]) -> np.ndarray:
    """Longitudes and latitudes of a point on each step that lies in its area."""
    ends = steps[:, None] + [0, 1]
    inside = shapely.intersection(
        shapely.linestrings(np.dstack([fixes.lon[ends], fixes.lat[ends]])), np.array(areas, object)
    )
    bounds = shapely.bounds(shapely.get_geometry(inside, 0))
    middles = (bounds[:, :2] + bounds[:, 2:]).T / 2
    return np.where(np.isnan(middles), [fixes.lon[steps], fixes.lat[steps]], middles)


def _rated(visits: pl.DataFrame) -> pl.DataFrame:
    """With the `measure` and `size`, and whether the ship may have `dragged_anchor`."""
    merchant = (pl.col("own_kn").fill_nan(0) >= MERCHANT_KN) & pl.col("on_passage") & ~pl.col("at_work")
    moving = pl.col("stopped_s") < SLOW_FOR_S
    dragged_anchor = pl.col("held_back") & moving & merchant & ~pl.col("report_entry")
    is_slow = (pl.col("slow") | pl.col("held_back")) & ~pl.col("as_others") & (merchant | ~moving)
    return visits.with_columns(
        dragged_anchor=dragged_anchor,
        measure=pl.when(dragged_anchor)
        .then(pl.lit("held back in a zone"))
        .when(is_slow)
        .then(pl.lit("slow in a zone"))
        .otherwise(pl.lit("zone entry")),
        size=pl.when(dragged_anchor | ~is_slow).then(1.0).otherwise(0.5),
    )


def wording(visit: Any) -> str:
    sentence = _arrival(visit)
    if visit.stopped_s >= SLOW_FOR_S:
        return f"{sentence} Stopped there for {duration_text(visit.stopped_s)}."
    if visit.slowed_s >= SLOW_FOR_S:
        sentence += f" Slowed there to {visit.slowed_kn:.1f} kn for {duration_text(visit.slowed_s)}."
    elif visit.slow_s >= SLOW_FOR_S:
        sentence += f" Kept to {visit.slow_kn:.1f} kn there for {duration_text(visit.slow_s)}."
    if visit.held_back:
        lane = f", and ships there usually make {visit.lane_kn:.1f} kn" if visit.lane_kn else ""
        if visit.slowed_s < SLOW_FOR_S:
            sentence += f" Made {visit.held_kn:.1f} kn there over {duration_text(visit.held_s)}."
        sentence += f" On passage it makes {visit.own_kn:.1f} kn{lane}."
    return sentence + (" A dragged anchor slows a ship like this." if visit.dragged_anchor else "")


def _arrival(visit: Any) -> str:
    speed = f" at {visit.entry_kn:.1f} kn" if visit.entry_kn is not None else ""
    if not visit.enters:
        return f"Crossed {visit.zone}{speed}, between two reports."
    sentence = f"{'Entered' if visit.seen_entering else 'Was first heard inside'} {visit.zone}{speed}"
    inside = duration_text(visit.inside_s)
    if visit.enters > 1:
        sentence += f" and was inside {visit.enters} times" + (
            f", for {inside} in all" if visit.inside_s else ""
        )
    elif visit.inside_s:
        sentence += f" and was inside for {inside}"
    if visit.unheard_s:
        return f"{sentence}, apart from {duration_text(visit.unheard_s)} in which it was not heard."
    return f"{sentence}."


RULE = Rule(
    kind="zone",
    label="Zone",
    colour=(165, 15, 55),
    meaning="A ship enters one of your zones, or slows or stops in it, as when it drags an anchor.",
    look_back_s=OWN_SLOTS * OWN_SLOT_S,
    figures=(
        *("enters", "seen_entering", "entry_kn", "inside_s", "unheard_s", "stopped_s", "slow_s", "slow_kn"),
        *("slowed_s", "slowed_kn", "held_s", "held_kn", "own_kn", "lane_kn", "held_back", "dragged_anchor"),
    ),
    measures={
        "zone entry": Measure("visits", is_harmless=True),
        "slow in a zone": Measure("half a visit, as it ranks below a drag"),
        "held back in a zone": Measure("visits"),
    },
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
)

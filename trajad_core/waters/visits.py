"""Where tracks touch zones, and the log of it: a row for each visit to an area or crossing of a line."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import shapely

from trajad_core import geo
from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.steps import LONGEST_SILENCE_S, changes, runs
from trajad_core.ais.trajectories import UTC_TIME, as_times
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.units import MOVING_KN, STOPPED_KN
from trajad_core.waters.zones import Zone
from trajad_core.yardsticks import CONTACT_S, REPORT_S, SAME_SPOT_NM

CHUNK = 32  # steps that share one bounding box
STEPS_AT_ONCE = 100_000  # each is a Python object while it is tested
SAMPLE_FIXES, FIXES_AT_ONCE = 2000, 3_000_000
MANY_ZONES = 8  # over one chunk: its steps are then quicker to test than its box
VISITS = pl.Schema(
    {
        **dict.fromkeys(("zone", "mmsi", "name", "ship_type"), pl.String()),
        **dict.fromkeys(
            ("time", "until"), UTC_TIME
        ),  # of entering and leaving; for a crossing mostly the same
        **dict.fromkeys(("minutes", "stopped_min", "sog", "course_deg", "lat", "lon"), pl.Float64()),
        # Otherwise that time is when the ship was first or last heard inside.
        **dict.fromkeys(("seen_entering", "seen_leaving"), pl.Boolean()),
        "silent": pl.Boolean(),  # it was not heard there at all, for `silent_min`, so the row is an estimate
        "silent_min": pl.Float64(),
    }
)


def touches(fixes: Fixes, shapes: np.ndarray, longest_s: float) -> Iterator[pl.DataFrame]:
    """Rows of `zone, fix, inside`, in that order, for a few of these shapes at a time.

    A fix is listed if it is inside, or if the step from it crosses the shape and has neither end in it.
    """
    # A prepared shape builds its index as it is used, and crashes the program if two threads share it.
    shapely.prepare(shapes := shapely.from_wkb(shapely.to_wkb(shapes)))
    starts = np.arange(0, len(fixes), CHUNK)
    chunks = Stretches(starts, np.minimum(starts + CHUNK, len(fixes)) - 1)
    following = np.minimum(chunks.last + 1, len(fixes) - 1)
    corners = [
        pick(pick.reduceat(axis, starts), axis[following])
        for pick in (np.minimum, np.maximum)
        for axis in (fixes.lon, fixes.lat)
    ]
    boxes = shapely.STRtree(shapely.box(*corners))
    # Large zones that overlap hold the same fixes many times over.
    sample = np.arange(0, len(fixes), len(fixes) // SAMPLE_FIXES + 1)
    zone, _ = shapely.STRtree(shapely.points(fixes.lon[sample], fixes.lat[sample])).query(shapes)
    fixes_inside = np.bincount(zone, minlength=len(shapes)) * len(fixes) / len(sample)
    for lot in np.split(
        np.arange(len(shapes)), runs(changes(np.cumsum(fixes_inside) // FIXES_AT_ONCE))[1:-1]
    ):
        found = _touches(fixes, shapes[lot], chunks, boxes, longest_s)
        yield found.with_columns(pl.col("zone") + lot[0])


def _touches(
    fixes: Fixes, shapes: np.ndarray, chunks: Stretches, tree: shapely.STRtree, longest_s: float
) -> pl.DataFrame:
    # Most chunks are far from every zone, or deep inside one. Only the others are tested step by step.
    (zone, chunk), boxes = tree.query(shapes), tree.geometries
    on_edge = np.bincount(chunk, minlength=len(boxes)) > MANY_ZONES
    zone, chunk = zone[~on_edge[chunk]], chunk[~on_edge[chunk]]
    deep = shapely.contains_properly(shapes[zone], boxes[chunk])
    on_edge[chunk[~deep & shapely.intersects(shapes[zone], boxes[chunk])]] = True
    deep &= ~on_edge[chunk]
    fix, owner = chunks.where(chunk[deep]).fixes()
    found = [pl.DataFrame({"zone": zone[deep][owner], "fix": fix, "inside": np.ones(len(fix), bool)})]
    near = chunks.where(on_edge).fixes()[0]
    for lot in np.array_split(near, len(near) // STEPS_AT_ONCE + 1):
        sailed = _is_sailed(fixes, lot, longest_s)
        steps = _lines(fixes, lot, lot + sailed)
        zone, step = shapely.STRtree(steps).query(shapes)
        begins_inside, ends_inside = (
            shapely.intersects_xy(shapes[zone], fixes.lon[end[step]], fixes.lat[end[step]])
            for end in (lot, lot + sailed)
        )
        crosses = ~begins_inside & ~ends_inside & sailed[step]
        crosses[crosses] = shapely.intersects(shapes[zone[crosses]], steps[step[crosses]])
        touched = pl.DataFrame({"zone": zone, "fix": lot[step], "inside": begins_inside})
        found.append(touched.filter(begins_inside | crosses))
    return pl.concat(found).sort("zone", "fix")


def _is_sailed(fixes: Fixes, at: np.ndarray, longest_s: float) -> np.ndarray:
    """Whether the ship can be taken to have gone straight from each of these fixes to the next."""
    east_deg = fixes.lon[np.minimum(at + 1, len(fixes) - 1)] - fixes.lon[at]
    is_possible = ~impossible(fixes.step_nm[at], fixes.step_s[at])
    return (fixes.step_s[at] <= longest_s) & is_possible & (np.abs(east_deg) < 180)


def _lines(fixes: Fixes, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    ends = np.column_stack([start, end])
    return np.asarray(shapely.linestrings(fixes.lon[ends], fixes.lat[ends]))


def shares_inside(fixes: Fixes, steps: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """How far along each step it first and last touches its shape, from 0 to 1."""
    inside = shapely.intersection(_lines(fixes, steps, steps + 1), shapes)
    points, owner = shapely.get_coordinates(inside, return_index=True)
    start, end = (np.column_stack([fixes.lon[at], fixes.lat[at]]) for at in (steps, steps + 1))
    share = np.hypot(*(points - start[owner]).T) / np.hypot(*(end - start)[owner].T)
    shares = np.full((2, len(steps)), np.nan)
    np.fmin.at(shares[0], owner, share)
    np.fmax.at(shares[1], owner, share)
    return np.nan_to_num(shares, nan=0.5)


def visits(reports: pl.DataFrame, zones: Sequence[Zone]) -> pl.DataFrame:
    """As VISITS, in order of time. A cable counts where its line is crossed, and a port only calls."""
    zones = [zone for zone in zones if not zone.is_only_drawn]
    if reports.is_empty() or not zones:
        return VISITS.to_frame()
    fixes = Fixes.of(reports)
    shapes = np.array([logged_shape(zone) for zone in zones], object)
    is_port = np.array([zone.role == "port" for zone in zones])
    found = pl.concat(
        _logged(fixes, shapes, _stays(fixes, shapes, lot, is_port))
        for lot in touches(fixes, shapes, LONGEST_SILENCE_S)
    )
    sailed_through = pl.col("seen_entering") & pl.col("seen_leaving") | pl.col("silent")
    is_no_call = pl.lit(pl.Series(is_port[found["zone"]])) & sailed_through & (pl.col("stopped_s") < REPORT_S)
    found = found.filter(~is_no_call).with_columns(
        pl.col("sog", "course_deg", "silent_min").fill_nan(None).cast(pl.Float64).round(1),
        pl.col("lat", "lon").round(6),
        zone=pl.lit(pl.Series([zone.name for zone in zones])).gather(pl.col("zone")),
        minutes=((pl.col("until") - pl.col("time")).dt.total_seconds() / 60).round(1),
        stopped_min=(pl.col("stopped_s") / 60).round(1),
    )
    return found.select(VISITS.names()).cast(VISITS).sort("time", "mmsi", "zone", "lat")


def logged_shape(zone: Zone) -> shapely.Geometry:
    """The line of a cable, and the area of any other zone."""
    return zone.line if zone.role == "cable" and zone.line is not None else zone.area


def _stays(fixes: Fixes, shapes: np.ndarray, touched: pl.DataFrame, is_port: np.ndarray) -> pl.DataFrame:
    """For each visit, its `first` and `last` touch."""
    zone, fix, inside = (touched[name].to_numpy() for name in ("zone", "fix", "inside"))
    next_fix = np.roll(fix, -1)
    is_same = ~np.roll(changes(zone), -1) & (fixes.track[fix] == fixes.track[next_fix])
    in_a_row = is_same & (next_fix == fix + 1) & inside & np.roll(inside, -1)
    # A ship that lies in port may switch its AIS off for as long as it likes.
    goes_on = in_a_row & ((fixes.step_s[fix] <= LONGEST_SILENCE_S) | is_port[zone])
    left = np.flatnonzero(is_same & ~in_a_row)
    share, crossed = np.zeros(len(left)), ~inside[left]
    share[crossed] = shares_inside(fixes, fix[left[crossed]], shapes[zone[left[crossed]]])[1]
    lat, lon = (on_the_step(axis, fix[left], share) for axis in (fixes.lat, fixes.lon))
    away, owner = Stretches(fix[left] + 1, next_fix[left]).fixes()
    farthest_nm = np.zeros(len(left))
    np.maximum.at(
        farthest_nm, owner, geo.distance_nm(lat[owner], lon[owner], fixes.lat[away], fixes.lon[away])
    )
    away_s = fixes.seconds(Stretches(fix[left], next_fix[left]))
    goes_on[left] = (farthest_nm <= SAME_SPOT_NM) & (away_s <= LONGEST_SILENCE_S)
    steps = touched.with_columns(
        visit=np.cumsum(~np.roll(goes_on, 1)),
        stopped_s=np.where(in_a_row & goes_on & (fixes.step_kn[fix] < STOPPED_KN), fixes.step_s[fix], 0),
    )
    return steps.group_by("visit", maintain_order=True).agg(
        pl.first("zone"),
        pl.sum("stopped_s"),
        first=pl.first("fix"),
        last=pl.last("fix"),
        begins_inside=pl.first("inside"),
        ends_inside=pl.last("inside"),
    )


def _logged(fixes: Fixes, shapes: np.ndarray, stays: pl.DataFrame) -> pl.DataFrame:
    """With the moments at which each visit begins and ends, which mostly lie between two reports."""
    shape = shapes[stays["zone"].to_numpy()]
    first, last, begins_inside, ends_inside = (
        stays[name].to_numpy() for name in ("first", "last", "begins_inside", "ends_inside")
    )
    entering = ~begins_inside | _is_sailed(fixes, first - 1, CONTACT_S)
    leaving = ~ends_inside | _is_sailed(fixes, last, CONTACT_S)
    step = first - (begins_inside & entering)
    share, last_share = np.zeros((2, len(stays)))
    share[entering] = shares_inside(fixes, step[entering], shape[entering])[0]
    last_share[leaving] = shares_inside(fixes, last[leaving], shape[leaving])[1]

    silent = ~begins_inside & ~ends_inside & (fixes.step_s[step] > CONTACT_S)
    reported_kn = on_the_step(fixes.sog, step, share)
    way_deg = fixes.courses_deg(Stretches(step, step + entering))
    return stays.with_columns(
        *fixes.cited(first).drop("lat", "lon"),
        time=as_times(np.rint(on_the_step(fixes.time_s, step, share))),
        until=as_times(np.rint(on_the_step(fixes.time_s, last, last_share))),
        lat=on_the_step(fixes.lat, step, share),
        lon=on_the_step(fixes.lon, step, share),
        sog=np.where(entering & (silent | np.isnan(reported_kn)), fixes.step_kn[step], reported_kn),
        course_deg=np.where(entering & (fixes.step_kn[step] > MOVING_KN), way_deg, np.nan),
        seen_entering=entering,
        seen_leaving=leaving,
        silent=silent,
        silent_min=np.where(silent, fixes.step_s[step] / 60, np.nan),
    )


def on_the_step(values: np.ndarray, at: np.ndarray, share: np.ndarray) -> np.ndarray:
    """This share of the way from each of these fixes to the next."""
    return values[at] + share * (values[at + (share > 0)] - values[at])

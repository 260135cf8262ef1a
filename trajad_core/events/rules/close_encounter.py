"""Two ships under way pass far closer than ships do there, or two ships collide."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.ais.motion import Resampler
from trajad_core.computing import in_threads
from trajad_core.events.rule import Measure, Need, Rule, Scene
from trajad_core.geo import METRES_PER_NM, course_deg, distance_nm, offset_nm, points_nm, wrap_deg
from trajad_core.motion.encounters import LONGEST_STEP_S
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.hulls import hull_gaps, runs_at_ships_at_rest
from trajad_core.ranking import ORDINARY_LENGTH_M, SLOWED_TO
from trajad_core.units import PASSING_KN, STEERAGE_KN, STOPPED_KN, UNDER_WAY_KN
from trajad_core.waters import Waters
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import count_text, distance_text, duration_text, ship_label
from trajad_core.yardsticks import (
    CONTACT_S,
    CUSTOM,
    DEPARTS,
    LANE_NM,
    MOSTLY,
    NEARBY_NM,
    QUAYSIDE_NM,
    SAME_SPOT_NM,
)

# Going alongside other ships is their work.
ASSISTING = ("Tug", "Pilot", "Search and rescue", "Law enforcement", "Service")
# Close is the two ships' mean length between their aerials, and a margin for errors; or that between hulls.
MARGIN_M, FARTHEST_M = 25.0, 250.0
SAME_COURSE_DEG = 20.0
NEAREST_PASSINGS = 200
PASSINGS_AT_ONCE = 500  # each is held with all those neighbours
FEW_PASSINGS = 10
CLOSE_SHARE = 0.1  # the distance that ships keep is the one that only this share of passings come within
FAR_CLOSER = 3.0  # times closer than that
NARROW_NM = 0.12  # in a channel at sea, most ships keep so near to one line
AFTERMATH_S = 120.0  # a collision shows in the speed within this
CLOSING_S = 240.0  # the ship is taken to have come at its speed over this long
WAY_S = 600.0  # shows whether a ship is on passage or going round and round
TOUCHING = 0.5  # of what is close for the two ships
ASTRAY = 0.2  # of the way that a silent ship is carried on: how far off that may put it
HULLS_MEET = pl.col("hull_gap_m") <= MARGIN_M
HULLS_MAY_MEET = pl.col("least_gap_m") <= MARGIN_M  # few files say where on a ship its aerial stands
BOTH_STOPPED = pl.max_horizontal("slowest_kn", "other_slowest_kn") < STOPPED_KN
ASSISTS = pl.any_horizontal("assists", "other_assists")


def needs(scene: Scene) -> list[Need]:
    why = f"It takes two ships that report unrounded positions at least every {LONGEST_STEP_S:g} s."
    fixes, is_precise = scene.fixes, ~scene.rounded[scene.fixes.row]
    steps = (fixes.step_s <= LONGEST_STEP_S) & is_precise & np.roll(is_precise, -1)
    return [Need(fixes.ships_with(steps, least=2), why, ships=2)]


def compare(scene: Scene, _: pl.DataFrame) -> pl.DataFrame:
    """The passings that are close for the size of the ships, with what each did before and after."""
    fixes = scene.precise_fixes
    # Hulls may move a passing's time into the window, or out of it.
    may_own = pl.any_horizontal(scene.owns(pl.col("time_s") + by_s) for by_s in (-WAY_S, 0, WAY_S))
    passings = _with_hulls(fixes, scene.passings.filter(may_own).with_columns(is_at_rest=False))
    rammings = _with_hulls(fixes, runs_at_ships_at_rest(fixes).with_columns(is_at_rest=True))
    # Spoofed ships all land on one spot, and none of them is there.
    is_false = scene.misplaced[fixes.row[rammings["fix", "other_fix"].to_numpy()]].any(axis=1)
    rammings = rammings.filter(HULLS_MAY_MEET, _stops_short(scene, rammings["fix"].to_numpy()) & ~is_false)
    pair = fixes.track[rammings["fix"]].astype(np.int64) << 32 | fixes.track[rammings["other_fix"]]
    is_again = pl.col("time_s").diff().over("pair") <= WAY_S  # one run may show in two steps
    rammings = rammings.with_columns(pair=pair).sort("pair", "time_s").filter(~is_again.fill_null(False))
    passings = pl.concat([passings, rammings.drop("pair")], how="diagonal").filter(
        scene.owns(pl.col("time_s")),
        (pl.col("apart_nm") * METRES_PER_NM <= FARTHEST_M) | (pl.col("least_gap_m") <= FARTHEST_M),
    )
    if passings.is_empty():
        return passings
    time_s = passings["time_s"].to_numpy()
    one, other = in_threads(lambda at: _conduct(scene, at.to_numpy(), time_s), passings["fix", "other_fix"])
    passings = passings.hstack(one).hstack(other.select(pl.all().name.prefix("other_")))

    doubt_m, apart_m = pl.col("doubt_m") + pl.col("other_doubt_m"), pl.col("apart_nm") * METRES_PER_NM
    close_m = (pl.mean_horizontal("length_m", "other_length_m") + MARGIN_M).clip(upper_bound=FARTHEST_M)
    astray_m = pl.col("astray_m") + pl.col("other_astray_m")
    # Without both lengths, only the aerials can say whether the ships touched. That is a wide measure
    # already, so it gets the benefit of the doubt only where a ship fell silent.
    by_aerials = apart_m - (astray_m > 0) * (doubt_m + astray_m) < TOUCHING * close_m
    may_touch = pl.coalesce(pl.col("least_gap_m") <= MARGIN_M + doubt_m + astray_m, by_aerials)
    closeness = pl.min_horizontal((apart_m + doubt_m) / close_m, (pl.col("hull_gap_m") + doubt_m) / MARGIN_M)
    closing_kn = _relative_kn("east_kn", "north_kn")
    # A tug or a pilot comes alongside on the ship's course and at its speed. It can still be run down.
    slower_kn = pl.min_horizontal("came_kn", "other_came_kn")
    cross_at_speed = (slower_kn > PASSING_KN) & (closing_kn > slower_kn)
    return passings.with_columns(doubt_m=doubt_m, may_touch=may_touch, closeness=closeness).filter(
        (pl.col("closeness") <= 1) | pl.col("may_touch"),
        closing_kn >= UNDER_WAY_KN,
        ~ASSISTS | pl.col("may_touch") & cross_at_speed,
        pl.max_horizontal("length_m", "other_length_m") >= ranking.SMALL_CRAFT_M,
    )


def _stops_short(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether a ship had kept its speed up to each fix, and then lost it at once.

    One that comes to anchor beside another, or alongside it, has been slowing for minutes.
    """
    fixes = scene.precise_fixes
    last_minute_kn, passage_kn = (
        fixes.knots(Stretches(fixes.reach(at, -span_s, LONGEST_STEP_S), at)) for span_s in (60, WAY_S)
    )
    # A derived speed takes in what follows its fix, and so the blow.
    last_kn = np.where(scene.speeds_derived[fixes.row[at]], last_minute_kn, fixes.sog[at])
    next_kn = _slowest_kn(fixes, at, fixes.reach(at, AFTERMATH_S, LONGEST_STEP_S))
    has_kept_speed = (last_kn >= PASSING_KN) & (last_kn > (1 - DEPARTS) * passage_kn)
    return has_kept_speed & ((last_kn - next_kn >= PASSING_KN) | (next_kn < UNDER_WAY_KN))


def _relative_kn(*axes: str) -> pl.Expr:
    """The speed of one ship as seen from the other."""
    return pl.sum_horizontal((pl.col(axis) - pl.col(f"other_{axis}")) ** 2 for axis in axes).sqrt()


def _with_hulls(fixes: Fixes, passings: pl.DataFrame) -> pl.DataFrame:
    """With `hull_gaps` where both ships give their lengths. Hulls that may meet set a passing's time."""
    pair = [passings[name].to_numpy() for name in ("fix", "other_fix")]
    one_m, other_m = (fixes.take(at).numbers("length") for at in pair)
    is_in_reach = passings["apart_nm"].to_numpy() * METRES_PER_NM <= one_m + other_m + MARGIN_M
    at = np.flatnonzero(is_in_reach | (passings["is_at_rest"].to_numpy() & (other_m > 0)))
    gaps = hull_gaps(fixes, *(each[at] for each in (*pair, passings["time_s"].to_numpy())))
    passings = passings.with_row_index("at").join(
        gaps.with_columns(at=at.astype(np.uint32)), "at", "left", maintain_order="left"
    )
    is_met = passings.select(HULLS_MAY_MEET.fill_null(False)).to_series().to_numpy()
    # A ship that is stopped by another gets no nearer, wherever its aerial is.
    gap_s = np.where(passings["is_at_rest"], passings["least_gap_s"], passings["gap_s"])
    time_s = np.where(is_met, gap_s, passings["time_s"])
    last, met_s = {}, time_s[is_met]
    for name, fix in zip(("fix", "other_fix"), pair, strict=True):
        near = fixes.reach(fix[is_met], met_s - fixes.time_s[fix[is_met]], CONTACT_S)
        last[name] = fix.copy()
        last[name][is_met] = near - ((fixes.time_s[near] >= met_s) & (fixes.step_s[near - 1] <= CONTACT_S))
    return passings.with_columns(**last, time_s=time_s).drop("at", "gap_s", "least_gap_s")


def _conduct(scene: Scene, at: np.ndarray, time_s: np.ndarray) -> pl.DataFrame:
    """Of one ship in each passing, given its last fix before the closest point."""
    fixes = scene.precise_fixes
    there = fixes.take(at)
    step = at - (fixes.step_s[at] > LONGEST_STEP_S)
    approach = Stretches(fixes.reach(at, -CLOSING_S, LONGEST_STEP_S), at)
    before = fixes.reach(at, -60, LONGEST_STEP_S)
    last_minute = Stretches(before, np.maximum(at, before + 1))
    moved_nm = offset_nm(*(axis[end] for end in last_minute for axis in (fixes.lat, fixes.lon)))
    east_kn, north_kn = np.array(moved_nm) * 3600 / fixes.seconds(last_minute)
    # The last report may follow a blow, and a derived speed takes in what follows its fix.
    reported_kn = np.fmax(fixes.sog[at], fixes.sog[np.maximum(at - 1, before)])
    speed_kn = np.where(scene.speeds_derived[there.row], np.hypot(east_kn, north_kn), reported_kn)
    came_kn = fixes.knots(approach)  # made good, so a turn lowers it too
    after = fixes.reach(at, time_s - there.time_s + AFTERMATH_S, LONGEST_STEP_S)
    slowest_kn = _slowest_kn(fixes, at, after)
    next_heard = fixes.reach(at, time_s - there.time_s + AFTERMATH_S, CONTACT_S)
    sailed_on = fixes.time_s[next_heard] - time_s >= AFTERMATH_S
    sailed_on &= fixes.sog[next_heard] >= STEERAGE_KN
    later = fixes.reach(at, time_s - there.time_s + CONTACT_S, CONTACT_S)
    way = Stretches(fixes.reach(at, -WAY_S, LONGEST_STEP_S), at)
    sailed_nm = _over(np.add, fixes.step_nm, *way, 0)
    length_m = there.numbers("length")
    share = (time_s - fixes.time_s[step]) / fixes.step_s[step]
    lat, lon = Resampler(step, step + 1, share).positions(fixes.lat, fixes.lon)
    # A ship whose velocity changed between two reports did not sail the straight line between them.
    ends = [fixes.take(end) for end in (step, step + 1)]
    was_kn, then_kn = (end.sog * np.exp(1j * np.radians(end.numbers("cog"))) for end in ends)
    within = share.clip(0, 1)
    bent_m = np.abs(then_kn - was_kn) * METRES_PER_NM / 3600 * fixes.step_s[step] * within * (1 - within) / 2
    heard_on_s = fixes.time_s[after] - time_s
    onward_kn = np.array(offset_nm(lat, lon, fixes.lat[after], fixes.lon[after])) * 3600 / heard_on_s.clip(1)
    columns = {
        "doubt_m": np.nan_to_num(bent_m),
        "astray_m": np.where(step < at, ASTRAY * (share - 1) * fixes.step_nm[step] * METRES_PER_NM, 0),
        "speed_then_kn": ends[0].sog + within * (ends[1].sog - ends[0].sog),
        "reported_s": there.time_s,
        "lat": lat,
        "lon": lon,
        "length_m": np.where(length_m > 0, length_m, ORDINARY_LENGTH_M),
        "typed": there.says("ship_type", *SHIP_TYPES),
        "assists": there.says("ship_type", *ASSISTING) | there.says("status", "Towing"),
        "east_kn": east_kn,
        "north_kn": north_kn,
        "course_deg": course_deg(east_kn, north_kn),
        "speed_kn": speed_kn,
        "came_kn": came_kn,
        "steady": np.abs(fixes.knots(last_minute) - came_kn) < DEPARTS * came_kn,
        "circling": fixes.miles(way) < MOSTLY * sailed_nm,
        "slowest_kn": slowest_kn,
        "later_kn": _slowest_kn(fixes, at, later),
        "later_lat": fixes.lat[later],
        "later_lon": fixes.lon[later],
        "sailed_on": sailed_on,  # so it has not sunk, and only some reports were lost
        "after_lat": fixes.lat[after],
        "after_lon": fixes.lon[after],
        "unheard_s": np.where(step < at, time_s - there.time_s, 0),  # above 0 if its course was carried on
        "heard_on_s": heard_on_s,
        "onward_east_kn": onward_kn[0],
        "onward_north_kn": onward_kn[1],
    }
    return fixes.cited(at).with_columns(**columns)


def _slowest_kn(fixes: Fixes, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The lowest speed reported from each first fix to its last, both included."""
    return np.fmin(_over(np.fmin, fixes.sog, first, last, np.inf), fixes.sog[last])


def _over(pick: np.ufunc, values: np.ndarray, start: np.ndarray, end: np.ndarray, empty: float) -> np.ndarray:
    """`pick` over the values from each start to before its end."""
    order = np.argsort(start)  # or `reduceat` would also run from each end to a far next start
    picked = np.empty(len(start))
    picked[order] = pick.reduceat(values, np.column_stack([start[order], end[order]]).ravel())[::2]
    return np.where(start < end, picked, empty)


def conclude(close: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    """Those of the close passings that are unusual where they happened."""
    pairs = close.filter(~ASSISTS).select("mmsi", "other_mmsi").unique()
    partners = pl.concat([pairs["mmsi"], pairs["other_mmsi"]]).value_counts()
    workboats = partners.filter(pl.col("count") >= CUSTOM)["mmsi"].implode()
    at_work = ASSISTS | pl.any_horizontal(pl.col("mmsi", "other_mmsi").is_in(workboats))
    # Without a type, a pilot boat still shows by going round and round, or on with the ship that it met.
    go_on_together = _relative_kn("onward_east_kn", "onward_north_kn") < UNDER_WAY_KN
    go_on_together &= pl.min_horizontal("slowest_kn", "other_slowest_kn") > UNDER_WAY_KN
    escorts = pl.any_horizontal("circling", "other_circling", go_on_together)
    at_work |= escorts & ~pl.all_horizontal("typed", "other_typed")
    # In a crowded harbour every distance is usual, so there only what follows tells a collision.
    # A large ship hardly feels a small one, and one at rest has no way to lose.
    is_plain = HULLS_MEET & ~at_work & pl.all_horizontal("typed", "other_typed")
    felt = pl.all_horizontal("struck", "other_struck") | (pl.col("is_at_rest") & pl.col("struck"))
    # One of them may have been turning, gathering way, or going astern to avoid the other.
    felt |= BOTH_STOPPED & pl.any_horizontal("struck", "other_struck") & ~ASSISTS
    for small, large in (("", "other_"), ("other_", "")):
        is_run_down = pl.col(f"{small}struck") | pl.col(f"{small}vanished") & pl.col(f"{small}steady")
        is_run_down &= pl.col(f"{large}length_m") > 2 * pl.col(f"{small}length_m")
        # Reports are often lost, so between equals a silence counts only if the other ship was struck.
        has_sunk = HULLS_MEET & pl.col(f"{small}vanished") & pl.col(f"{large}struck")
        felt |= (is_run_down & is_plain & pl.col(f"{large}steady") | has_sunk).fill_null(False)
    close = close.with_columns(
        **{f"{which}struck": _struck(which) & ~_has_called(waters, close, which) for which in ("", "other_")}
    )
    close = close.with_columns(vanished=_vanished(""), other_vanished=_vanished("other_"))
    close = close.with_columns(at_work=at_work, both_lost_way=_both_lost_way(waters, close) & ~at_work)
    close = close.with_columns(is_collision=pl.col("may_touch") & (felt | pl.col("both_lost_way")))
    is_near_miss = (pl.col("closeness") <= 1) & ~pl.col("at_work") & ~pl.col("is_at_rest")
    close = close.filter(pl.col("is_collision") | is_near_miss)
    return pl.concat([_unusual(lot, waters) for lot in close.iter_slices(PASSINGS_AT_ONCE)] or [close])


def _unusual(close: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    collided, at_work = pl.col("is_collision"), pl.col("at_work")
    lat, lon = close["lat"].to_numpy(), close["lon"].to_numpy()
    others, kept_nm = _distance_kept_nm(waters, close, lat, lon)
    angle_deg = np.abs(wrap_deg((close["course_deg"] - close["other_course_deg"]).to_numpy()))
    ashore = near_shore(lat, lon, CHANNEL_M, still=True)
    close = close.with_columns(passings_there=others, kept_nm=kept_nm, angle_deg=angle_deg, ashore=ashore)
    overtaking, head_on = pl.col("angle_deg") < SAME_COURSE_DEG, pl.col("angle_deg") > 180 - SAME_COURSE_DEG
    # Ships in a line slow down together, and a ship that berths stops close to the next.
    close = close.with_columns(collided & ~((overtaking | pl.col("is_at_rest")) & pl.col("ashore")))
    is_alongside = overtaking & (
        (pl.col("speed_then_kn") - pl.col("other_speed_then_kn")).abs() < UNDER_WAY_KN
    )
    close = close.filter(collided | ((pl.col("closeness") <= 1) & ~pl.col("is_at_rest") & ~is_alongside))
    far_closer = pl.col("apart_nm") * FAR_CLOSER <= pl.col("kept_nm")
    unusual = pl.when(pl.col("passings_there") >= FEW_PASSINGS).then(far_closer).otherwise(~pl.col("ashore"))
    close = close.filter(collided | (unusual & ~at_work))

    close = close.with_columns(in_channel=close["ashore"] | pl.Series(_in_narrow_lane(waters, close)))
    close = close.filter(collided | ~((overtaking | head_on) & pl.col("in_channel")))
    # Straight lines between the reports of a ship that manoeuvred may be well off.
    sure = pl.when("steady", "other_steady").then(1).otherwise(0.5)
    return close.filter(~_at_landing(waters, close)).with_columns(
        start_s="time_s",
        end_s="time_s",
        ships=2,
        apart_nm=pl.when(~pl.col("is_at_rest")).then("apart_nm"),  # of a ramming, only the hulls are measured
        # After a collision, the next report says nothing of the speed at which the ships met.
        speed_kn=pl.when(collided).then("speed_kn").otherwise("speed_then_kn"),
        other_speed_kn=pl.when(collided).then("other_speed_kn").otherwise("other_speed_then_kn"),
        size=sure / pl.col("closeness").clip(1 / ranking.CLOSE_TIMES / 2),
        is_grave=collided,
    )


def _in_narrow_lane(waters: Waters, close: pl.DataFrame) -> np.ndarray:
    """Whether most ships keep to one line at each passing, as in a dredged channel far from land."""
    if close.is_empty():
        return np.zeros(0, bool)
    near = waters.passing.near(close["lat"].to_numpy(), close["lon"].to_numpy(), LANE_NM)
    ships = near.group_by("at", "mmsi").agg(pl.min("apart_nm"))
    passed, on_the_line = (
        np.bincount(ships["at"], weights, len(close)) for weights in (None, ships["apart_nm"] < NARROW_NM)
    )
    return (passed >= FEW_PASSINGS) & (on_the_line >= MOSTLY * passed)


def _at_landing(waters: Waters, close: pl.DataFrame) -> np.ndarray:
    """Whether each passing is by the shore where ships call. They turn and stop there between two reports."""
    lat, lon = close["lat"].to_numpy(), close["lon"].to_numpy()
    ashore = np.flatnonzero(close["ashore"].to_numpy())
    at_landing = np.zeros(len(close), bool)
    if len(ashore):
        calls = waters.stops.near(lat[ashore], lon[ashore], SAME_SPOT_NM)
        calls = calls.hstack(close[ashore[calls["at"]]].select("time_s", stopped=BOTH_STOPPED)).filter(
            (pl.col("start_s") - pl.col("time_s")).abs() > CLOSING_S,  # not these ships' own stop
            ~pl.col("stopped") | (pl.col("apart_nm") <= QUAYSIDE_NM),
        )
        at_landing[ashore] = np.bincount(calls["at"], minlength=len(ashore)) >= CUSTOM
    return at_landing


def _struck(which: str) -> pl.Expr:
    """Whether a ship that had kept its speed lost much of it, or fell silent while the other was heard."""
    slowed = pl.col(which + "slowest_kn") < SLOWED_TO * pl.col(which + "came_kn")
    return (slowed | (pl.col(which + "unheard_s") > 0) & _vanished(which)) & pl.col(which + "steady")


def _both_lost_way(waters: Waters, close: pl.DataFrame) -> pl.Expr:
    """Laden ships carry their way for minutes after a glancing blow. One that ends in shelter has arrived."""
    lost_way = close.select(
        pl.all_horizontal(
            "steady",
            "other_steady",
            # Ships that mean to meet have matched their speeds by then.
            HULLS_MEET.fill_null(False) | (_relative_kn("east_kn", "north_kn") > PASSING_KN),
            pl.min_horizontal("came_kn", "other_came_kn") > PASSING_KN,
            pl.max_horizontal("later_kn", "other_later_kn") < UNDER_WAY_KN,
        )
    ).to_series()
    for which in ("", "other_"):
        at = lost_way.arg_true()
        lat, lon = (close[f"{which}later_{axis}"][at].to_numpy() for axis in ("lat", "lon"))
        has_arrived = near_shore(lat, lon, METRES_PER_NM, still=True) | waters.sheltered(lat, lon)
        lost_way = lost_way.scatter(at, ~has_arrived)
    return pl.lit(lost_way)


def _has_called(waters: Waters, close: pl.DataFrame, which: str) -> pl.Series:
    """Whether a ship was at a landing just afterwards, which is why it slowed."""
    lat, lon = (close[f"{which}after_{axis}"].to_numpy() for axis in ("lat", "lon"))
    calls = np.bincount(waters.stops.near(lat, lon, QUAYSIDE_NM, CUSTOM)["at"], minlength=len(lat))
    went_on = distance_nm(close["lat"].to_numpy(), close["lon"].to_numpy(), lat, lon) > QUAYSIDE_NM
    has_called = (calls >= CUSTOM) & went_on | waters.at_landing(lat, lon)
    has_called[has_called] = near_shore(lat[has_called], lon[has_called], waters.settings.shore_m, still=True)
    return pl.Series(has_called)


def _vanished(which: str) -> pl.Expr:
    """Whether a ship fell silent within a minute, while the other was heard on."""
    own_s, other_s = (pl.col(f"{each}heard_on_s") for each in (which, "" if which else "other_"))
    return (own_s < AFTERMATH_S / 2) & (other_s >= AFTERMATH_S) & ~pl.col(which + "sailed_on")


def _distance_kept_nm(
    waters: Waters, close: pl.DataFrame, lat: np.ndarray, lon: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many other passings there were round each, and the distance that all but a few of them kept."""
    known = waters.learnt("clearances")
    near = waters.clearances.query(points_nm(lat, lon), NEAREST_PASSINGS, distance_upper_bound=NEARBY_NM)[1]
    apart_nm, time_s = (np.append(known[name], np.inf)[near] for name in ("apart_nm", "time_s"))
    own_s, own_nm = close["reported_s"].to_numpy()[:, None], close["apart_nm"].to_numpy()[:, None]
    apart_nm[(time_s == own_s) & (apart_nm == own_nm)] = np.inf
    apart_nm.sort(axis=1)
    others = np.isfinite(apart_nm).sum(axis=1)
    return others, apart_nm[np.arange(len(close)), (CLOSE_SHARE * others).astype(int)]


def wording(passing: Any) -> str:
    other, angle_deg = ship_label(passing.other_name, passing.other_mmsi), passing.angle_deg
    how = (
        f"on courses {angle_deg:.0f}° apart" if angle_deg >= SAME_COURSE_DEG else "on nearly the same course"
    )
    if passing.is_at_rest:
        how = f"at {passing.speed_kn:.1f} kn while that ship lay still"
    else:
        how = f"at {passing.speed_kn:.1f} and {passing.other_speed_kn:.1f} kn {how}"
    gap_m = passing.apart_nm * METRES_PER_NM if passing.hull_gap_m is None else passing.hull_gap_m
    near = f"within about {distance_text(max(gap_m, 10) / METRES_PER_NM)} of {other}"
    near += "" if passing.hull_gap_m is None else ", hull to hull"
    sentence = f"May have collided: came {near}, {how}." if passing.is_collision else f"Came {near}, {how}."
    if passing.doubt_m >= MARGIN_M:
        doubt = distance_text(passing.doubt_m / METRES_PER_NM)
        sentence += f" That lies between reports, and may be off by {doubt}."
    for who, which in (("This ship", ""), (other, "other_")):
        sentence += _aftermath(who, *(getattr(passing, which + figure) for figure in _AFTERMATH))
    if passing.both_lost_way and not (passing.struck and passing.other_struck):
        sentence += f" Both then slowed to under {UNDER_WAY_KN:g} kn."
    if passing.passings_there >= FEW_PASSINGS and passing.kept_nm > (passing.apart_nm or 0):
        sentence += (
            f" Of {count_text(passing.passings_there, 'other passing')} near there,"
            f" nine in ten kept {distance_text(passing.kept_nm)} or more between their aerials."
        )
    return sentence


def _aftermath(who: str, unheard_s: float, struck: bool, vanished: bool, slowest_kn: float) -> str:
    if unheard_s:
        ago = duration_text(unheard_s)
        return f" {who} was last heard {ago} before that, and is taken to have held its course."
    return f" {who} then slowed to {slowest_kn:.1f} kn." if struck else f" {who} then fell silent." * vanished


_AFTERMATH = ("unheard_s", "struck", "vanished", "slowest_kn")
_OF_EACH_SHIP = ("speed_kn", "came_kn", *_AFTERMATH)
RULE = Rule(
    kind="close_encounter",
    label="Close encounter",
    grave_label="Possible collision",
    colour=(227, 26, 28),
    meaning="Two ships collide, or pass far closer under way than ships do there.",
    look_back_s=WAY_S + CONTACT_S,
    figures=(
        *("apart_nm", "hull_gap_m", "doubt_m", "angle_deg", "is_collision", "is_at_rest", "both_lost_way"),
        *("passings_there", "kept_nm"),
        *(ship + figure for ship in ("", "other_") for figure in _OF_EACH_SHIP),
    ),
    measures={"close pass": Measure("times closer than is close for their size", ranking.CLOSE_TIMES)},
    wording=wording,
    needs=needs,
    compare=compare,
    conclude=conclude,
    is_moment=True,
)

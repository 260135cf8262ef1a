"""A ship stops where traffic passes through: in a lane, a fairway or a canal.

The coastline is no witness, as it takes canals and rivers for land. The ships whose paths ran over the spot
are set against those that have stopped there.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.events.rule import Measure, Rule, Scene, needs_what_ships_did, unheard_text
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.stops import is_haul, table_of
from trajad_core.units import (
    HOUR_S,
    MOVING_KN,
    PASSING_KN,
    STEERAGE_KN,
    STOPPED_KN,
    UNDER_POWER_KN,
    UNDER_WAY_KN,
)
from trajad_core.waters import Waters
from trajad_core.waters.berths import KnownStops
from trajad_core.waters.rarity import SLOWED, WAIT
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import count_text, distance_text, duration_text
from trajad_core.yardsticks import (
    APPROACH_S,
    LANE_NM,
    LASTING_S,
    LOOK_BACK_S,
    NEARBY_NM,
    NEIGHBOURHOOD_NM,
    PASSAGE_KN,
    QUAYSIDE_NM,
    SAME_SPOT_NM,
)

THROUGH_FOR_A_STOP = 5  # traffic passes through where so many ships do for each that stops, this one too
MOST_STOPS = 64  # near one spot: with so many, it is no way of traffic


def follow(scene: Scene) -> pl.DataFrame:
    """The stops that are in the way."""
    stops = _with_stops_there(_stops(scene), scene.waters.stops)
    stops = _with_passers(stops.filter(THROUGH_FOR_A_STOP * pl.col("precedents") < MOST_STOPS), scene.waters)
    odds = pl.col("through") / (1 + pl.col("precedents"))
    stops = stops.filter(odds >= THROUGH_FOR_A_STOP)
    stops = stops.with_columns(pl.col("size") * (odds / ranking.BUSY_SHIPS).clip(0, 1))
    # A ship does not excuse itself by stopping in the fairway twice.
    return stops.with_columns(own_berth=pl.col("came_back") & ~pl.Series(scene.waters.in_fairway(stops)))


def _stops(scene: Scene) -> pl.DataFrame:
    """The stops that are long enough, and not at a berth, each with its `size`."""
    fixes, halts = scene.fixes.thinned, _lasting(scene, _until_under_way(scene, scene.stops))
    ends = np.hstack([halts, _lasting(scene, _crawls(scene, halts))])
    order = np.argsort(ends[0])
    spans, is_crawl = Stretches(*ends[:, order]), order >= len(halts.first)
    stops, (first, last) = table_of(fixes, spans), spans
    heard_s = spans.total(np.where(scene.heard, fixes.step_s, 0))
    mean_kn = spans.total(scene.knots * np.where(scene.heard, fixes.step_s, 0)) / heard_s
    by_land = near_shore(fixes.lat[first], fixes.lon[first], CHANNEL_M, still=True)
    in_channel = by_land & ~scene.rounded[fixes.row[first]]  # those cannot tell a channel from its bank
    # In open water a stopped ship drifts, so it is judged where it stopped. In a channel, where it lay.
    judged = np.where(in_channel, (first + last) // 2, first)
    by_shore = near_shore(fixes.lat[judged], fixes.lon[judged], scene.settings.shore_m, still=True)
    moored = fixes.take(judged).says("status", "Moored")
    # A ship that came slowly or unheard has lost little way, and one that keeps stopping is a ferry.
    came_kn = _came_at_kn(fixes, first)
    if (is_false := scene.misplaced[fixes.row]).any():  # a leap back from a false position is no speed
        last_true = np.maximum.accumulate(np.where(is_false, 0, np.arange(len(fixes))))[first - 1]
        came_kn = np.where(is_false[first - 1], fixes.knots(Stretches(last_true, first)), came_kn)
    lost_kn = np.maximum(came_kn - fixes.knots(spans) - UNDER_WAY_KN, MOVING_KN)
    return stops.with_columns(
        *fixes.cited(first).rename({"lat": "first_lat", "lon": "first_lon"}),
        lat=fixes.lat[judged],
        lon=fixes.lon[judged],
        in_channel=in_channel,
        # Ships in a basin or an anchorage say nothing of the narrow channel beside it.
        is_like=pl.when(pl.Series(is_crawl | in_channel & (mean_kn > STOPPED_KN)))
        .then(pl.lit(SLOWED))
        .when(pl.Series(~by_shore))
        .then(pl.lit(WAIT)),
        is_small=scene.is_small(fixes.take(first)),
        is_crawl=is_crawl,
        mean_kn=mean_kn,
        unheard_s=spans.total(np.where(scene.heard, 0, fixes.step_s)),
        size=lost_kn
        * np.sqrt(
            np.minimum(heard_s, LOOK_BACK_S)
            / HOUR_S
            / (_stops_that_day(fixes, first, came_kn > PASSING_KN) - 1).clip(1)
        ),
    ).filter(~moored & ~(is_crawl & by_land))  # ships crawl into every harbour


def _until_under_way(scene: Scene, stops: Stretches) -> Stretches:
    """A ship that has stopped has not gone on when the current carries it a little faster."""
    under_way = np.flatnonzero(~scene.slow)  # the end of every track is among them
    stops = Stretches(stops.first, under_way[np.searchsorted(under_way, stops.last)])
    return stops.joined(stops.first[1:] <= stops.last[:-1])


def _lasting(scene: Scene, spans: Stretches) -> Stretches:
    heard_s = spans.total(np.where(scene.heard, scene.fixes.thinned.step_s, 0))
    return spans.where((heard_s >= LASTING_S) & (spans.last - spans.first > 1))  # one may be a fix sent twice


def _crawls(scene: Scene, halts: Stretches) -> Stretches:
    """Where a ship on passage all but stopped."""
    fixes = scene.fixes.thinned
    crawls = Stretches.of_steps(
        scene.heard & (scene.knots < UNDER_POWER_KN) & (fixes.sog < 2 * UNDER_POWER_KN)
    )
    in_a_stop = np.zeros(len(fixes), bool)
    in_a_stop[halts.steps()] = True
    return crawls.where((crawls.total(in_a_stop) == 0) & (_came_at_kn(fixes, crawls.first) > PASSAGE_KN))


def _came_at_kn(fixes: Fixes, first: np.ndarray) -> np.ndarray:
    """The speed made good before the ship began to lose its way, or as it did, also unheard."""
    slowing, sailing = (fixes.reach(first, -times * APPROACH_S, 2 * APPROACH_S) for times in (1, 2))
    unheard = np.where(slowing == first, np.maximum(first - 1, 0), slowing)
    return np.maximum(fixes.knots(Stretches(sailing, slowing)), fixes.knots(Stretches(unheard, first)))


def _stops_that_day(fixes: Fixes, first: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For stops that begin at these fixes, how many that count of the same ship begin within twelve hours."""
    start_s = fixes.time_s[first] + fixes.track[first] * 1e10
    earliest, latest = (np.searchsorted(start_s[counts], start_s + side * LOOK_BACK_S) for side in (-1, 1))
    return latest - earliest


def _with_stops_there(stops: pl.DataFrame, known: KnownStops) -> pl.DataFrame:
    """With how many others `stopped` there, the `precedents` among them, and if the ship `came_back`."""
    stops = stops.with_columns(at=np.arange(len(stops)))
    reach_nm = np.where(stops["in_channel"], SAME_SPOT_NM, NEARBY_NM)
    there = known.near(stops["lat"].to_numpy(), stops["lon"].to_numpy(), reach_nm, most=MOST_STOPS)
    there = there.join(
        stops.select(
            "at", "in_channel", ship="mmsi", from_s="start_s", until_s="end_s", came_kn="approach_kn"
        ),
        "at",
    )
    in_channel, own, apart_nm = pl.col("in_channel"), pl.col("mmsi") == pl.col("ship"), pl.col("apart_nm")
    start_s, end_s, from_s, until_s = map(pl.col, ("start_s", "end_s", "from_s", "until_s"))

    # Ships that stop in a channel while this one lies there may be held up by it, or have come to help.
    other = ~own & ~(in_channel & start_s.is_between(from_s - APPROACH_S, until_s))
    # A trawler that hauls its net in a lane does not make that a place to stop.
    hauling = ~in_channel & is_haul()
    # The ship must have come back: one that is tugged to and fro where it grounded has not left.
    earlier = (end_s < from_s - HOUR_S) & (pl.col("came_kn") > STEERAGE_KN)
    later = (start_s > until_s + HOUR_S) & (pl.col("approach_kn") > STEERAGE_KN)
    counts = there.group_by("at").agg(
        stopped=pl.col("mmsi").filter(other).n_unique(),
        precedents=pl.col("mmsi").filter(other & ~hauling).n_unique(),
        came_back=(in_channel & own & (earlier | later) & (apart_nm <= QUAYSIDE_NM)).any(),
    )
    stops = stops.join(counts, "at", "left", maintain_order="left")
    return stops.with_columns(pl.col("stopped", "precedents", "came_back").fill_null(strategy="zero"))


def _with_passers(stops: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    in_channel, at_sea = stops.filter("in_channel"), stops.filter(~pl.col("in_channel"))
    return pl.concat(
        [waters.passing.with_passers(in_channel, SAME_SPOT_NM), waters.passing.with_passers(at_sea, LANE_NM)]
    )


def conclude(stops: pl.DataFrame, _: Waters) -> pl.DataFrame:
    """A stop that began behind another names the ship at the head, which counts those `held_up` by it."""
    stops = stops.sort("start_s", "mmsi").with_columns(at=np.arange(len(stops)))
    lat, lon = stops["lat"].to_numpy(), stops["lon"].to_numpy()
    ahead = KnownStops(stops.rename({"at": "ahead"})).near(lat, lon, NEIGHBOURHOOD_NM, 32)
    ahead = ahead.join(stops.select("at", "mmsi", "start_s", "size"), "at", suffix="_behind").filter(
        pl.col("ahead") < pl.col("at"),
        pl.col("mmsi") != pl.col("mmsi_behind"),
        pl.col("start_s_behind") <= pl.col("end_s"),
        pl.col("in_channel"),  # in open water, ships go round
        pl.col("size") >= pl.col("size_behind") / 2,
        ~pl.col("own_berth"),
        ~pl.col("is_small"),
    )
    cause = np.arange(len(stops))
    np.minimum.at(cause, ahead["at"].to_numpy(), ahead["ahead"].to_numpy())
    while (cause[cause] != cause).any():
        cause = cause[cause]
    behind = pl.col("cause") != pl.col("at")
    held_up = pl.when(behind).then(0).otherwise(pl.col("mmsi").n_unique().over("cause") - 1)
    return stops.with_columns(cause=cause).with_columns(
        lat="first_lat",
        lon="first_lon",
        other_mmsi=pl.when(behind).then(pl.col("mmsi").first().over("cause")),
        held_up=held_up,
        ships=1 + held_up,
        measure=pl.when(behind).then(pl.lit("held up")).when("is_crawl").then(pl.lit("crawl in traffic")),
        routine=pl.when("own_berth").then(pl.lit("the ship's own berth")),
    )


def wording(stop: Any) -> str:
    where, within_nm = ("the channel", SAME_SPOT_NM) if stop.in_channel else ("the way of traffic", LANE_NM)
    stopped = f"{stop.stopped} stopped nearby" if stop.stopped else "none stopped there at other times"
    has_moved = stop.mean_kn >= MOVING_KN
    if stop.is_crawl:
        did = f"Kept under {UNDER_POWER_KN:g} kn"
    else:
        did = "Stopped or drifted" if has_moved else "Stopped"
    speed = f", at {stop.mean_kn:.1f} kn on average" if has_moved else ""
    return (
        f"{did} in {where} for {duration_text(stop.duration_s)}{speed}. "
        f"At least {count_text(stop.passed, 'ship')} passed within {distance_text(within_nm)}, and {stopped}."
        + (f" {count_text(stop.held_up, 'more ship')} then stopped nearby." if stop.held_up else "")
        + unheard_text(stop.unheard_s)
    )


RULE = Rule(
    kind="stopped",
    label="Stopped in traffic",
    colour=(140, 81, 10),
    meaning="A ship stops where other ships pass through.",
    look_back_s=LOOK_BACK_S,
    figures=(
        "duration_s",
        "unheard_s",
        "approach_kn",
        "mean_kn",
        "is_crawl",
        "in_channel",
        "passed",
        "through",
        "stopped",
        "held_up",
    ),
    measures={
        "stop in traffic": Measure("knots lost times the root of the hours", ranking.BLOCKING, is_local=True),
        "crawl in traffic": Measure("the same", ranking.BLOCKING, is_local=True),
        "held up": Measure("the same", is_harmless=True),
    },
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    conclude=conclude,
    is_movement=True,
    opens_with_duration=True,
)

"""A ship stops where traffic passes through: in a lane, a fairway or a canal.

The coastline is no witness, as it takes canals and rivers for land. The ships whose paths ran over the spot
are set against those that have stopped there.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.speeds import STEERAGE_KN
from trajad_core.events.rule import HOUR_S, Rule, Scene, needs_what_ships_did
from trajad_core.motion.fixes import Fixes
from trajad_core.motion.stops import APPROACH_S, PASSING_KN, is_haul, table_of
from trajad_core.waters import Waters
from trajad_core.waters.berths import KnownStops
from trajad_core.waters.paths import CHANNEL_NM, LANE_NM
from trajad_core.waters.shore import near_shore
from trajad_core.words import count_text, distance_text, duration_text

# The stop
LEAST_S = 8 * 60  # longer than taking a pilot, and short enough for an alert within a quarter of an hour
LEAST_STEPS = 2  # one may be a position that was sent twice
BY_HOURS = 0.2  # as a power: ten minutes count 0.7 times as much as an hour, and a day twice
UNSEEN_APPROACH = 0.25  # what a stop counts if the ship came slowly, or was not heard coming
CALLS_A_DAY = 2  # a ship that stops more often is a ferry or a workboat, and each stop says less

# The place
SHORE_M = 1000  # water this near land, or taken for land, is a channel
ANCHORAGE_NM = 1.5  # how near another stop is "here" in open water: large ships anchor a mile apart
OWN_BERTH_NM = 0.1  # about a ship's length
CROWDED = 6  # where so many other ships have stopped, no amount of traffic makes it an event
# Ships through, for each that stopped: so few are chance, and so many give an hour's stop a rarity of 1.
CHANCE_ODDS, STRONG_ODDS = 2, 14
LEAST_RARITY = 0.25  # fainter stops are no events

# The queue
QUEUE_NM = 5.0  # convoys keep about a mile between ships
BEHIND = 0.9  # a ship in the queue is a little less odd than the one that holds it up


def follow(scene: Scene) -> pl.DataFrame:
    """The stops that are in the way, each with its `rarity`."""
    stops = _with_stops_there(_stops(scene), scene.waters.stops)
    stops = _with_passers(stops.filter(pl.col("precedents") < CROWDED), scene.waters)
    through = pl.col("through")
    by_odds = (through / (1 + pl.col("precedents")) / CHANCE_ODDS).log(STRONG_ODDS / CHANCE_ODDS)
    stops = stops.filter(through > 0).with_columns(
        rarity=pl.col("conduct") * by_odds * (through / pl.col("passed")).sqrt()
    )
    stops = stops.filter(pl.col("rarity") >= LEAST_RARITY)
    # A ship does not excuse itself by stopping in the fairway twice.
    return stops.with_columns(own_berth=pl.col("came_back") & ~pl.Series(scene.waters.in_fairway(stops)))


def _stops(scene: Scene) -> pl.DataFrame:
    """The stops that are long enough, with their `conduct`: how odd each is, whatever other ships do."""
    fixes, spans = scene.fixes.thinned, scene.stops
    stops, (first, last) = table_of(fixes, spans), spans
    heard_s, heard_nm = (
        spans.total(np.where(scene.heard, each, 0)) for each in (fixes.step_s, fixes.step_nm)
    )
    in_channel = near_shore(fixes.lat[first], fixes.lon[first], SHORE_M, still=True)

    by_length = (heard_s / HOUR_S) ** BY_HOURS
    by_approach = np.clip(stops["approach_kn"].to_numpy() / PASSING_KN, UNSEEN_APPROACH, 1)
    by_habit = np.minimum(CALLS_A_DAY / _stops_that_day(fixes, first), 1) ** 0.5
    by_hearing = (heard_s / fixes.seconds(spans)) ** 0.5  # ships switch off when they have berthed
    # In open water a stopped ship drifts. In a channel, one that creeps on is swinging or going alongside.
    by_stillness = 1 - in_channel * (heard_nm * HOUR_S / heard_s) / STEERAGE_KN
    # For the same reasons, the one is judged where it stopped and the other where it lay.
    judged = np.where(in_channel, (first + last) // 2, first)
    return stops.with_columns(
        *fixes.cited(first).rename({"lat": "first_lat", "lon": "first_lon"}),
        lat=fixes.lat[judged],
        lon=fixes.lon[judged],
        in_channel=in_channel,
        unheard_s=spans.total(np.where(scene.heard, 0, fixes.step_s)),
        conduct=by_length * by_approach * by_habit * by_hearing * by_stillness,
    ).filter((heard_s >= LEAST_S) & (last - first >= LEAST_STEPS))


def _stops_that_day(fixes: Fixes, first: np.ndarray) -> np.ndarray:
    """For stops that begin at these fixes, how many of the same ship begin within twelve hours."""
    start_s = fixes.time_s[first] + fixes.track[first] * 1e10
    earliest, latest = (np.searchsorted(start_s, start_s + hours * HOUR_S) for hours in (-12, 12))
    return latest - earliest


def _with_stops_there(stops: pl.DataFrame, known: KnownStops) -> pl.DataFrame:
    """With how many others `stopped` there, the `precedents` among them, and if the ship `came_back`."""
    stops = stops.with_columns(at=np.arange(len(stops)))
    reach_nm = np.where(stops["in_channel"], CHANNEL_NM, ANCHORAGE_NM)
    there = known.near(stops["lat"].to_numpy(), stops["lon"].to_numpy(), reach_nm, most=64)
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
        came_back=(in_channel & own & (earlier | later) & (apart_nm <= OWN_BERTH_NM)).any(),
    )
    stops = stops.join(counts, "at", "left", maintain_order="left")
    return stops.with_columns(pl.col("stopped", "precedents", "came_back").fill_null(strategy="zero"))


def _with_passers(stops: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    in_channel, at_sea = stops.filter("in_channel"), stops.filter(~pl.col("in_channel"))
    return pl.concat(
        [waters.passing.with_passers(in_channel, CHANNEL_NM), waters.passing.with_passers(at_sea, LANE_NM)]
    )


def conclude(stops: pl.DataFrame, _: Waters) -> pl.DataFrame:
    """A stop that began behind another names the ship at the head, which counts those `held_up` by it."""
    stops = stops.sort("start_s", "mmsi").with_columns(at=np.arange(len(stops)))
    lat, lon = stops["lat"].to_numpy(), stops["lon"].to_numpy()
    ahead = KnownStops(stops.rename({"at": "ahead"})).near(lat, lon, QUEUE_NM, 32)
    ahead = ahead.join(stops.select("at", "mmsi", "start_s", "rarity"), "at", suffix="_behind").filter(
        pl.col("ahead") < pl.col("at"),
        pl.col("mmsi") != pl.col("mmsi_behind"),
        pl.col("start_s_behind") <= pl.col("end_s"),
        pl.col("in_channel"),  # in open water, ships go round
        pl.col("rarity") >= pl.col("rarity_behind") / 2,
        ~pl.col("own_berth"),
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
        rarity=pl.col("rarity").max().over("cause") * pl.when(behind).then(BEHIND).otherwise(1),
        routine=pl.when("own_berth").then(pl.lit("the ship's own berth")),
    )


def wording(stop: Any) -> str:
    where, within_nm = ("the channel", CHANNEL_NM) if stop.in_channel else ("the way of traffic", LANE_NM)
    stopped = f"{stop.stopped} stopped nearby" if stop.stopped else "none stopped there at other times"
    return (
        f"Stopped in {where} for {duration_text(stop.duration_s)}. "
        f"At least {count_text(stop.passed, 'ship')} passed within {distance_text(within_nm)}, and {stopped}."
        + (f" {count_text(stop.held_up, 'more ship')} then stopped nearby." if stop.held_up else "")
        + (f" It was not heard for {duration_text(stop.unheard_s)} of that time." if stop.unheard_s else "")
    )


RULE = Rule(
    kind="stopped",
    label="Stopped in traffic",
    colour=(140, 81, 10),
    meaning="A ship stops where other ships pass through.",
    look_back_s=12 * HOUR_S,  # to see how often the ship stops
    figures=(
        "duration_s",
        "unheard_s",
        "approach_kn",
        "in_channel",
        "passed",
        "through",
        "stopped",
        "held_up",
    ),
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    conclude=conclude,
    is_movement=True,
    placed_at_start=True,
)

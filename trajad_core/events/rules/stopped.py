"""A ship stops where traffic passes through: in a lane, a fairway or a canal.

The coastline is no witness, as it takes canals and rivers for land. The ships whose paths ran over the spot
are set against those that have stopped there.
"""

import numpy as np
import polars as pl

from trajad_core.ais.stops import STEERAGE_KN
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import Event
from trajad_core.events.places import halts as places
from trajad_core.events.places.shore import near_shore
from trajad_core.events.scene import Scene
from trajad_core.words import count_text, distance_text, duration_text

HOUR_S = 3600
LEAST_S = 8 * 60  # longer than taking a pilot, and short enough for an alert within a quarter of an hour
LEAST_STEPS = 2  # one may be a position that was sent twice
CHANNEL_NM, LANE_NM = 0.2, 0.5  # how near a path is "here": by the shore, and in open water
CHANNEL_BERTHS_NM, LANE_ANCHORAGE_NM = 0.2, 1.5  # and how near another stop: large ships anchor a mile apart
SHORE_M = 1000
UNDER_POWER_KN = 5.0  # slower ships may be making for the very spot
CUT_CORNER = 0.03  # the straight line between two reports misses the ship's path by this share of its length
OWN_SPOT_NM = 0.1
CROWDED = 6  # where so many other ships have stopped, traffic of any density makes it no event

# Ships through, for each that stopped: so few are chance, and so many give an hour's stop a rarity of 1.
CHANCE_ODDS, STRONG_ODDS = 2, 14
BY_HOURS = 0.2  # as a power: ten minutes count 0.7 times as much as an hour, and a day twice
APPROACH_S = 30 * 60
ON_PASSAGE_KN = 6.0  # made good on the approach; a ship that comes more slowly was manoeuvring already
UNSEEN_APPROACH = 0.25
CALLS_A_DAY = 2  # a ship that stops more often is a ferry or a workboat, and each stop says less
LEAST_RARITY = 0.25  # fainter stops are no events

QUEUE_NM = 5.0  # convoys keep about a mile between ships
BEHIND = 0.9  # a ship in the queue is a little less odd than its cause


def find(scene: Scene) -> list[Event]:
    fixes, every = scene.fixes.thinned, scene.halts
    stops = _conduct(scene, every)
    known = scene.learnt("halts")
    stops = _with_halts_there(stops, known)
    stops = _with_passers(stops.filter(pl.col("stopped") < CROWDED), scene)
    odds = pl.col("through") / (1 + pl.col("stopped"))
    by_place = (odds / CHANCE_ODDS).log(STRONG_ODDS / CHANCE_ODDS) * (
        pl.col("through") / pl.col("passed")
    ).sqrt()
    # In open water a stopped ship drifts. By the shore, one that creeps on is swinging or going alongside.
    creeping = pl.when(reach_nm=CHANNEL_NM).then(pl.col("made_good_kn") / STEERAGE_KN).otherwise(0)
    by_place *= 1 - creeping
    stops = stops.with_columns(rarity=(pl.col("conduct") * by_place).fill_nan(0))
    stops = _with_queues(stops.filter(pl.col("rarity") >= LEAST_RARITY))
    return [_described(fixes, stop) for stop in stops.iter_rows(named=True)]


def _conduct(scene: Scene, halts: Stretches) -> pl.DataFrame:
    """The stops that are long enough, with how odd each is wherever it may be."""
    fixes, (first, last) = scene.fixes.thinned, halts
    heard_s = halts.total(np.where(scene.heard, fixes.step_s, 0))
    clock_s = fixes.time_s + fixes.track * 1e10
    approach = Stretches(np.searchsorted(clock_s, clock_s[first] - APPROACH_S), first)
    by_approach = np.clip(fixes.knots(approach) / ON_PASSAGE_KN, UNSEEN_APPROACH, 1)
    start_s = clock_s[first]
    that_day = np.searchsorted(start_s, start_s + 12 * HOUR_S) - np.searchsorted(
        start_s, start_s - 12 * HOUR_S
    )
    by_habit = np.minimum(CALLS_A_DAY / that_day, 1) ** 0.5
    by_hearing = (heard_s / fixes.seconds(halts)) ** 0.5  # ships switch off when they have berthed
    # In open water a ship is judged where it stopped, as it may drift out of the lane. By the shore it is
    # judged where it lay, as it slows in the channel before it goes alongside.
    in_channel = near_shore(fixes.lat[first], fixes.lon[first], SHORE_M, still=True)
    judged = np.where(in_channel, (first + last) // 2, first)
    stops = places.table_of(fixes, halts).with_columns(
        lat=fixes.lat[judged],
        lon=fixes.lon[judged],
        reach_nm=np.where(in_channel, CHANNEL_NM, LANE_NM),
        first=first,
        last=last,
        made_good_kn=halts.total(np.where(scene.heard, fixes.step_nm, 0)) * HOUR_S / heard_s,
        unheard_s=fixes.seconds(halts) - heard_s,
        conduct=(heard_s / HOUR_S) ** BY_HOURS * by_approach * by_habit * by_hearing,
    )
    return stops.filter((heard_s >= LEAST_S) & (last - first >= LEAST_STEPS))


def _with_halts_there(stops: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """With the number of other ships that have `stopped` there, and whether it is the ship's `own_spot`."""
    lat, lon = stops["lat"].to_numpy(), stops["lon"].to_numpy()
    stops = stops.with_columns(at=np.arange(len(stops)))
    there = places.near(known, lat, lon, LANE_ANCHORAGE_NM, most=64).join(stops, "at", suffix="_asked")
    own, start_s, end_s = (
        pl.col("mmsi") == pl.col("mmsi_asked"),
        pl.col("start_s_asked"),
        pl.col("end_s_asked"),
    )
    # Ships that stop while this one lies there may be held up by it, or have come to help.
    in_channel = pl.col("reach_nm") == CHANNEL_NM
    meanwhile = in_channel & pl.col("start_s").is_between(start_s - APPROACH_S, end_s)
    another_time = (pl.col("end_s") < start_s - HOUR_S) | (pl.col("start_s") > end_s + HOUR_S)
    counts = (
        there.filter(~in_channel | (pl.col("apart_nm") <= CHANNEL_BERTHS_NM))
        .group_by("at")
        .agg(
            stopped=pl.col("mmsi").filter(~own & ~meanwhile).n_unique(),
            own_spot=(own & another_time & (pl.col("apart_nm") <= OWN_SPOT_NM)).any(),
        )
    )
    stops = stops.join(counts, "at", "left", maintain_order="left")
    return stops.with_columns(pl.col("stopped").fill_null(0), pl.col("own_spot").fill_null(False))


def _with_passers(stops: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """With the number of other ships that `passed` there, and how many count as `through` and not beside."""
    stops = stops.with_columns(at=np.arange(len(stops)))
    paths = pl.concat(
        scene.passing.near(some["lat"].to_numpy(), some["lon"].to_numpy(), reach_nm).pipe(
            lambda near, some=some: near.with_columns(at=some["at"].gather(near["at"]))
        )
        for reach_nm in (CHANNEL_NM, LANE_NM)
        for some in [stops.filter(reach_nm=reach_nm)]
    )
    paths = paths.filter(
        paths["mmsi"] != stops["mmsi"].gather(paths["at"]), pl.col("knots") >= UNDER_POWER_KN
    )
    nearest = paths.sort("apart_nm", "time_s").unique(["at", "mmsi"], keep="first")
    # Doubled, opposite courses are the same angle, and their mean gives the line of the traffic.
    doubled = 2 * pl.col("course_deg").radians()
    line = pl.arctan2(doubled.sin().sum().over("at"), doubled.cos().sum().over("at")) / 2
    abeam_nm = pl.col("east_nm") * line.cos() - pl.col("north_nm") * line.sin()
    doubt_nm = CUT_CORNER * pl.col("step_nm")
    sides = nearest.with_columns(left=abeam_nm < doubt_nm, right=abeam_nm > -doubt_nm)
    counts = sides.group_by("at").agg(
        passed=pl.len(),
        # Along a quay or the edge of an anchorage, all ships pass on one side.
        through=pl.min_horizontal(pl.len(), 3 * pl.col("left").sum(), 3 * pl.col("right").sum()),
    )
    return stops.join(counts, "at", maintain_order="left")


def _with_queues(stops: pl.DataFrame) -> pl.DataFrame:
    """With the `cause` of each stop that began behind another, and the ships `held_up` by each cause."""
    stops = stops.sort("start_s", "mmsi").with_columns(at=np.arange(len(stops)))
    ahead = places.near(
        stops.rename({"at": "ahead"}), stops["lat"].to_numpy(), stops["lon"].to_numpy(), QUEUE_NM, 32
    )
    ahead = ahead.join(stops.select("at", "mmsi", "start_s", "rarity"), "at", suffix="_behind").filter(
        pl.col("ahead") < pl.col("at"),
        pl.col("mmsi") != pl.col("mmsi_behind"),
        pl.col("start_s_behind") <= pl.col("end_s"),
        pl.col("reach_nm") == CHANNEL_NM,  # in open water, ships go round
        pl.col("rarity") >= pl.col("rarity_behind") / 2,
        ~pl.col("own_spot"),
    )
    cause = np.arange(len(stops))
    np.minimum.at(cause, ahead["at"].to_numpy(), ahead["ahead"].to_numpy())
    while (cause[cause] != cause).any():
        cause = cause[cause]
    behind = pl.col("cause") != pl.col("at")
    return stops.with_columns(cause=cause).with_columns(
        cause_fix=pl.when(behind).then(pl.col("first").first().over("cause")),
        held_up=pl.when(behind).then(0).otherwise(pl.col("mmsi").n_unique().over("cause") - 1),
        rarity=pl.col("rarity").max().over("cause") * pl.when(behind).then(BEHIND).otherwise(1),
    )


def _described(fixes: Fixes, stop: dict) -> Event:
    where = "in the channel" if stop["reach_nm"] == CHANNEL_NM else "in the way of traffic"
    stopped = f"{stop['stopped']} stopped nearby" if stop["stopped"] else "none stopped there at other times"
    sentence = (
        f"Stopped {where} for {duration_text(stop['end_s'] - stop['start_s'])}. "
        f"At least {count_text(stop['passed'], 'ship')} passed within {distance_text(stop['reach_nm'])}, "
        f"and {stopped}."
    )
    if stop["held_up"]:
        sentence += f" {count_text(stop['held_up'], 'more ship')} then stopped in the same channel."
    if stop["unheard_s"] >= 60:
        sentence += f" It was not heard for {duration_text(stop['unheard_s'])} of that time."
    return Event(
        fixes.row[stop["first"]],
        stop["start_s"],
        stop["end_s"],
        sentence,
        other_row=None if stop["cause_fix"] is None else fixes.row[stop["cause_fix"]],
        ships=1 + stop["held_up"],
        rarity=stop["rarity"],
        routine="the ship's own berth" if stop["own_spot"] else None,
    )

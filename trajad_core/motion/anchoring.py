"""When a ship at rest left the circle in which it swung.

AIS does not say where the anchor lies, so every spot within reach is tried. A spot fits if the ship kept its
distance from it, and pointed at it. The ship has left once it is outside the circles of all spots that fit.
One that has swung all round has one small circle. One that has lain still may yet swing to any side.
"""

import math
from typing import NamedTuple

import numpy as np

from trajad_core.computing import compiled
from trajad_core.geo import METRES_PER_NM, NM_PER_DEGREE
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.yardsticks import APPROACH_S

REST_M = 120  # a ship that moves less than this in APPROACH_S has brought up
CHAIN_M = 350  # twelve shackles, which is about all that a ship carries
UNKNOWN_LENGTH_M = 300
SPOTS_ACROSS = 33
SAMPLE_M = 25  # a position counts when it is this far from the last, so that hours in one spot weigh little
LEARNT_AFTER_S = 45 * 60  # or a slow drag would widen the circle as it went
FITS_WITHIN_M = 10  # of the best spot's misfit
HEADING_M = 150  # the misfit of a bow that points one radian away from the spot
# Without headings, only a clean quarter circle shows where the anchor is: a ship that sheers about draws many
# small ones. The middle of a quarter circle's positions lies this share of its radius from the centre.
QUARTER_CIRCLE, CLEAN_SHARE, LEAST_RADIUS_M = 0.92, 0.1, 120
TURNED_DEG = 100  # a first swing this wide may draw the chain out to anywhere within reach
# Circles wander by hundreds of metres as the chain is drawn over the seabed, but more slowly than this.
OUTSIDE_M, OUTWARD_KN, OUTWARD_OVER_S = 75, 0.33, 5 * 60

# The compiled loops work on two tables. One has a row for each fix; they fill its last three columns.
TIME_S, LAT, LON, BOW_EAST, BOW_NORTH, REACH_M, EAST_M, NORTH_M, OUT_M = range(9)
# The other has a row for each spot: its place as a share of the reach, how far the ship has been from it, and
# sums over the positions that were learnt.
EAST, NORTH, FARTHEST_M, FITS, METRES, SQUARES, AIM, AIMS, WAY_EAST, WAY_NORTH = range(10)
IN_REACH, FITTING = 1, 2  # how well a spot FITS


class Departures(NamedTuple):
    """Three fixes of each."""

    anchored: np.ndarray  # since when it had lain there
    left: np.ndarray  # the last inside the circle
    noticed: np.ndarray  # the first that was clearly outside


def at_rest(fixes: Fixes, stopped: np.ndarray) -> np.ndarray:
    """The fixes after which the ship stays in one spot for a while."""
    at, rests = np.flatnonzero(stopped), np.zeros(len(fixes), bool)
    half, whole = (Stretches(at, fixes.reach(at, share * APPROACH_S, 2 * APPROACH_S)) for share in (0.5, 1))
    moved_m = np.maximum(fixes.miles(half), fixes.miles(whole)) * METRES_PER_NM
    rests[at] = (fixes.seconds(whole) >= APPROACH_S) & (moved_m <= REST_M)
    return rests


def reach_m(fixes: Fixes) -> np.ndarray:
    """The farthest that each ship's aerial can lie from its anchor."""
    return CHAIN_M + np.nan_to_num(fixes.numbers("length"), nan=UNKNOWN_LENGTH_M)


def departures(fixes: Fixes, rests: np.ndarray, goes_on: np.ndarray) -> Departures:
    """A stay begins at one of the `rests`, and lasts while its steps are marked in `goes_on`."""
    stays = Stretches.of_steps(goes_on)
    at = stays.where(stays.total(rests) > 0).fixes()[0] if len(stays.first) else stays.first
    if not len(at):
        return Departures(at, at, at)
    there, across = fixes.take(at), np.linspace(-1, 1, SPOTS_ACROSS)
    spots = np.array([(x, y, *[0] * 8) for x in across for y in across if x * x + y * y <= 1])
    bow, track = np.radians(there.numbers("heading")), np.zeros((len(at), OUT_M + 1))
    for column, values in enumerate(
        (there.time_s, there.lat, there.lon, np.sin(bow), np.cos(bow), reach_m(there))
    ):
        track[:, column] = values
    begins = np.full((len(at), 2), -1, np.int64)
    _watch(track, spots, rests[at], goes_on[at], begins)
    noticed = np.flatnonzero(begins[:, 0] >= 0)
    return Departures(at[begins[noticed, 0]], at[begins[noticed, 1]], at[noticed])


# These are plain loops, which compile ten times as fast as expressions of arrays.


@compiled
def _watch(
    track: np.ndarray, spots: np.ndarray, rests: np.ndarray, goes_on: np.ndarray, begins: np.ndarray
) -> None:
    """At each fix that is noticed, `begins` gets those where the stay and the departure began."""
    first, learnt, sampled, samples, inside, earlier, holder, least_m = -1, 0, 0, 0, 0, 0, 0, 0.0
    has_swung = False
    for fix in range(len(track)):
        if first < 0 or not goes_on[fix - 1]:
            first = fix if rests[fix] else -1
            learnt, sampled, samples, inside, earlier = fix, fix, 0, fix, fix
            if first < 0:
                continue
        now_s, reach = track[fix, TIME_S], track[first, REACH_M]
        east_deg = (track[fix, LON] - track[first, LON] + 180) % 360 - 180
        track[fix, EAST_M] = (
            east_deg * math.cos(math.radians(track[first, LAT])) * NM_PER_DEGREE * METRES_PER_NM
        )
        track[fix, NORTH_M] = (track[fix, LAT] - track[first, LAT]) * NM_PER_DEGREE * METRES_PER_NM

        while samples == 0 or track[learnt, TIME_S] <= now_s - LEARNT_AFTER_S:
            east_m, north_m = track[learnt, EAST_M], track[learnt, NORTH_M]
            if (
                samples == 0
                or math.hypot(east_m - track[sampled, EAST_M], north_m - track[sampled, NORTH_M]) >= SAMPLE_M
            ):
                sampled, samples = learnt, samples + 1
                least_m, has_swung = _learn(spots, track[learnt], reach, float(samples))
            learnt += 1

        bow_east, bow_north = track[sampled, BOW_EAST], track[sampled, BOW_NORTH]
        as_before = bow_east * track[fix, BOW_EAST] + bow_north * track[fix, BOW_NORTH]
        has_turned = as_before < math.cos(math.radians(TURNED_DEG))
        out_m, least_fit = math.inf, IN_REACH if has_turned and not has_swung else FITTING
        for turn in range(len(spots)):
            spot = (holder + turn) % len(spots)  # the one that held the last fix mostly holds this too
            if spots[spot, FITS] >= least_fit:
                east_m = spots[spot, EAST] * reach - track[fix, EAST_M]
                north_m = spots[spot, NORTH] * reach - track[fix, NORTH_M]
                out_m = min(out_m, math.hypot(east_m, north_m) - spots[spot, FARTHEST_M])
                if out_m <= 0:
                    inside, holder, out_m = fix, spot, 0.0
                    break
        track[fix, OUT_M] = out_m
        while earlier < fix and track[earlier + 1, TIME_S] <= now_s - OUTWARD_OVER_S:
            earlier += 1
        least_gain_m = OUTWARD_KN * METRES_PER_NM * (now_s - track[earlier, TIME_S]) / 3600
        if fix - inside >= 2 and out_m >= OUTSIDE_M and out_m - track[earlier, OUT_M] >= least_gain_m:
            begins[fix, 0], begins[fix, 1], first = first, inside, -1
        elif least_m > reach + OUTSIDE_M:  # more slowly, until no circle is large enough
            begins[fix, 0], begins[fix, 1], first = first, min(inside, learnt - 1), -1


@compiled
def _learn(spots: np.ndarray, fix: np.ndarray, reach: float, samples: float) -> tuple[float, bool]:
    """Take in one more position, and mark the spots that fit.

    Returns the radius of the smallest circle, and whether the ship has swung far enough to show its own.
    """
    least_m, least_misfit_m, best = math.inf, math.inf, 0
    for spot in spots:
        if samples == 1:
            for column in range(FARTHEST_M, len(spot)):
                spot[column] = 0.0
        east_m, north_m = spot[EAST] * reach - fix[EAST_M], spot[NORTH] * reach - fix[NORTH_M]
        metres = math.sqrt(east_m * east_m + north_m * north_m)
        spot[FARTHEST_M] = max(spot[FARTHEST_M], metres)
        spot[METRES] += metres
        spot[SQUARES] += metres * metres
        spot[WAY_EAST] += east_m
        spot[WAY_NORTH] += north_m
        if not math.isnan(fix[BOW_EAST]):  # for a small angle this is its square
            spot[AIM] += 2 - 2 * (east_m * fix[BOW_EAST] + north_m * fix[BOW_NORTH]) / max(metres, 1.0)
            spot[AIMS] += 1
        least_m = min(least_m, spot[FARTHEST_M])

    most_m = max(reach, least_m + SAMPLE_M)
    for number in range(len(spots)):
        misfit_m = _misfit_m(spots[number], samples)
        if spots[number, FARTHEST_M] <= most_m and misfit_m < least_misfit_m:
            least_misfit_m, best = misfit_m, number
    radius_m = spots[best, METRES] / samples
    is_clean = radius_m >= LEAST_RADIUS_M and least_misfit_m <= CLEAN_SHARE * radius_m
    has_swung = (
        math.hypot(spots[best, WAY_EAST], spots[best, WAY_NORTH]) <= QUARTER_CIRCLE * spots[best, METRES]
    )
    is_shown = (2 * spots[best, AIMS] > samples) | (is_clean & has_swung)
    most_misfit_m = least_misfit_m + FITS_WITHIN_M if is_shown else math.inf
    for spot in spots:
        fit = FITTING if _misfit_m(spot, samples) <= most_misfit_m else IN_REACH
        spot[FITS] = fit if spot[FARTHEST_M] <= most_m else 0
    return least_m, is_clean & has_swung


@compiled
def _misfit_m(spot: np.ndarray, samples: float) -> float:
    mean_m = spot[METRES] / samples
    return math.sqrt(abs((spot[SQUARES] + HEADING_M * HEADING_M * spot[AIM]) / samples - mean_m * mean_m))

"""How close two ships' hulls come. AIS gives the aerial's position, and a cargo ship's stands far aft."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.computing import compiled, in_threads
from trajad_core.geo import METRES_PER_NM, NM_PER_DEGREE, distance_nm, points_nm
from trajad_core.motion.encounters import LONGEST_STEP_S, PASSING_NM, is_carried_on, turn_deg
from trajad_core.motion.fixes import Fixes
from trajad_core.ranking import ORDINARY_LENGTH_M
from trajad_core.units import PASSING_KN, STOPPED_KN, UNDER_WAY_KN
from trajad_core.yardsticks import CONTACT_S

AROUND_S = np.arange(-120.0, 121.0, 4.0)  # a long ship takes two minutes to pass
PAIRS_AT_ONCE = 1000
GAPS = pl.Schema(dict.fromkeys(("hull_gap_m", "least_gap_m", "gap_s", "least_gap_s"), pl.Float64()))
LENGTHS_PER_WIDTH = 6.5
AERIAL_SHARES = (0.1, 0.9)  # of its length from the bow: where the aerial can be on a ship that does not say
AS_CLOSE_M = 15.0  # ships that have collided lie together: they met when they first were about this close
STRIKING_M = 50.0  # smaller ships go alongside others every day


def hull_gaps(fixes: Fixes, fix: np.ndarray, other_fix: np.ndarray, time_s: np.ndarray) -> pl.DataFrame:
    """For pairs of ships, each given by a fix near `time_s`: how close their hulls come round that time.

    `hull_gap_m` takes an aerial of unknown place to be amidships, and `least_gap_m` to be wherever it brings
    the hulls closest. `gap_s` and `least_gap_s` say when. A gap is infinite if they are never heard together.
    """
    columns = fixes.time_s, fixes.step_s, fixes.lat, fixes.lon, fixes.sog, fixes.heading_deg

    def gaps_from(start: int) -> pl.DataFrame:
        some = np.s_[start : start + PAIRS_AT_ONCE]
        moment_s = np.rint(time_s[some])[:, None] + AROUND_S
        origin = fixes.lat[fix[some]], fixes.lon[fix[some]]
        (one, one_m), (other, other_m) = (_keels(fixes, at[some]) for at in (fix, other_fix))
        places = (_places(*columns, at[some], moment_s, *origin) for at in (fix, other_fix))
        gaps_m = (_keels_apart_m(*places, one, other) - one_m - other_m).clip(0)  # the likely, and the least
        closest_m = gaps_m.min(axis=2)
        first = np.argmax(gaps_m <= closest_m[..., None] + AS_CLOSE_M, axis=2)
        when_s = moment_s[np.arange(len(moment_s)), first]
        return pl.DataFrame([*closest_m, *when_s], GAPS, orient="col")

    return pl.concat([GAPS.to_frame(), *in_threads(gaps_from, range(0, len(fix), PAIRS_AT_ONCE))])


def _keels(fixes: Fixes, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hull is all within half its width of a line, its keel. Gives the keels, and that half.

    A keel is the metres ahead and astern of the aerial: the likely ones, and then the longest.
    """
    ship = fixes.take(at)
    length_m = np.nan_to_num(ship.numbers("length"), nan=ORDINARY_LENGTH_M).astype(float)
    width_m = ship.numbers("width")
    half_m = np.where(width_m > 0, width_m, length_m / LENGTHS_PER_WIDTH).clip(max=length_m) / 2
    to_bow = ship.numbers("to_bow") / length_m
    guessed = np.array([(0.5, 0.5), (AERIAL_SHARES[1], 1 - AERIAL_SHARES[0])])[..., None]
    return np.where(to_bow <= 1, [to_bow, 1 - to_bow], guessed) * length_m - half_m, half_m[:, None]


@compiled
def _places(
    time_s: np.ndarray,
    step_s: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    sog: np.ndarray,
    heading_deg: np.ndarray,
    near: np.ndarray,
    moment_s: np.ndarray,
    origin_lat: np.ndarray,
    origin_lon: np.ndarray,
) -> np.ndarray:
    """At each ship's row of moments: its aerial in metres from the origin, and the way that its bow points.

    Both are north + east·i, and NaN at a moment when its place is not known.
    """
    places = np.full((2, *moment_s.shape), np.nan, np.complex128)
    for ship, fix in enumerate(near):
        shrink, last_deg, bow = np.cos(np.radians(origin_lat[ship])), 0.0, 1 + 0j
        while fix > 0 and time_s[fix] > moment_s[ship, 0] and step_s[fix - 1] <= CONTACT_S:
            fix -= 1
        for column, then_s in enumerate(moment_s[ship]):
            while step_s[fix] <= CONTACT_S and time_s[fix + 1] <= then_s:
                fix += 1
            since_s, is_still = then_s - time_s[fix], sog[fix] < STOPPED_KN
            if since_s < 0:
                continue
            if step_s[fix] <= LONGEST_STEP_S:
                step, following = fix, fix + 1
            elif is_still and since_s <= CONTACT_S:
                step, following = fix, fix
            elif is_carried_on(step_s[fix - 1], since_s):
                step, following = fix - 1, fix
            else:
                continue
            share = (then_s - time_s[step]) / max(step_s[step], 1)
            north = lat[step] - origin_lat[ship] + share * (lat[following] - lat[step])
            east = turn_deg(origin_lon[ship], lon[step]) + share * turn_deg(lon[step], lon[following])
            turned_deg = turn_deg(heading_deg[step], heading_deg[following]) * min(share, 1)
            bow_deg = heading_deg[step] + (0 if np.isnan(turned_deg) else turned_deg)
            places[0, ship, column] = complex(north, east * shrink) * NM_PER_DEGREE * METRES_PER_NM
            if (bow_deg := 0.0 if np.isnan(bow_deg) else bow_deg) != last_deg:  # it is mostly steady
                last_deg, bow = bow_deg, complex(np.cos(np.radians(bow_deg)), np.sin(np.radians(bow_deg)))
            places[1, ship, column] = bow
    return places


@compiled
def _keels_apart_m(
    one: np.ndarray, other: np.ndarray, keel: np.ndarray, other_keel: np.ndarray
) -> np.ndarray:
    """From two ships' `_places` and `_keels`: how far apart the likely keels lie, and the longest."""
    apart_m = np.full(one.shape, np.inf)
    for guess, pair, moment in np.ndindex(one.shape):
        between = other[0, pair, moment] - one[0, pair, moment]
        if not np.isnan(between):
            own, its = one[1, pair, moment], other[1, pair, moment]
            own_m = keel[guess, 0, pair], keel[guess, 1, pair]
            its_m = other_keel[guess, 0, pair], other_keel[guess, 1, pair]
            to_its_m, is_across = _to_ends_m(own_m, between * own.conjugate(), its * own.conjugate(), its_m)
            to_own_m, is_crossed = _to_ends_m(its_m, -between * its.conjugate(), own * its.conjugate(), own_m)
            apart_m[guess, pair, moment] = 0 if is_across and is_crossed else min(to_its_m, to_own_m)
    return apart_m


@compiled
def _to_ends_m(
    keel_m: tuple[float, float], aerial: complex, bow: complex, other_m: tuple[float, float]
) -> tuple[float, bool]:
    """From a keel on the real axis to the nearer end of another, and whether those lie on both its sides."""
    fore, aft = aerial + bow * other_m[0], aerial - bow * other_m[1]
    to_fore = fore.imag**2 + max(fore.real - keel_m[0], -keel_m[1] - fore.real, 0) ** 2
    to_aft = aft.imag**2 + max(aft.real - keel_m[0], -keel_m[1] - aft.real, 0) ** 2
    return np.sqrt(min(to_fore, to_aft)), fore.imag * aft.imag < 0


def runs_at_ships_at_rest(fixes: Fixes) -> pl.DataFrame:
    """Where a ship loses its way beside one that lies still, in the columns of `passings_of`.

    Passings are between ships under way, and a ship at anchor can be run down too.
    """
    thinned = fixes.thinned
    knots, is_heard = thinned.step_kn, thinned.step_s <= 2 * LONGEST_STEP_S
    slows = np.flatnonzero(
        ((knots > PASSING_KN) & is_heard)[:-2] & (knots[2:] < knots[:-2] / 2) & is_heard[1:-1]
    )
    slows = slows[thinned.take(slows).numbers("length") >= STRIKING_M] + 1
    lying = (
        np.flatnonzero((thinned.sog < UNDER_WAY_KN) & (thinned.step_s <= CONTACT_S)) if len(slows) else slows
    )
    pairs = np.zeros((0, 2), np.int64)
    if len(lying):
        # In this space, the longest wait between a still ship's reports is as far as a passing reaches.
        def placed(at: np.ndarray) -> KDTree:
            when = (thinned.time_s[at] - thinned.time_s[slows[0]]) / CONTACT_S * PASSING_NM
            return KDTree(
                np.column_stack([points_nm(thinned.lat[at], thinned.lon[at]), when]), balanced_tree=False
            )

        near = placed(slows).sparse_distance_matrix(placed(lying), PASSING_NM, np.inf, output_type="ndarray")
        pairs = np.column_stack([slows[near["i"]], lying[near["j"]]])
    one, other = pairs.T
    # The still ship's last report before the other came.
    waited_s = thinned.time_s[one - 1] - thinned.time_s[other]
    one, other = pairs[
        (waited_s >= 0) & (waited_s < thinned.step_s[other]) & (thinned.ship[one] != thinned.ship[other])
    ].T
    fix, other_fix = (fixes.at_rows(thinned.row[each]).astype(np.int64) for each in (one, other))
    apart_nm = distance_nm(thinned.lat[one], thinned.lon[one], thinned.lat[other], thinned.lon[other])
    time_s = thinned.time_s[one] + thinned.step_s[one] / 2  # it lost its way somewhere between two reports
    return pl.DataFrame({"fix": fix, "other_fix": other_fix, "time_s": time_s, "apart_nm": apart_nm})

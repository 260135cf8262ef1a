"""How close two ships' hulls come. AIS gives the aerial's position, and a cargo ship's stands far aft."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.ais.resampling import Resampler
from trajad_core.ais.speeds import STOPPED_KN, UNDER_WAY_KN
from trajad_core.geo import METRES_PER_NM, distance_nm, offset_nm, points_nm, wrap_deg
from trajad_core.motion.encounters import LONGEST_STEP_S, PASSING_NM, RECKONED_S
from trajad_core.motion.fixes import Fixes

AROUND_S = np.arange(-120.0, 121.0, 4.0)  # a long ship takes two minutes to pass
PAIRS_AT_ONCE = 2000
UNKNOWN_LENGTH_M, LENGTHS_PER_WIDTH = 100.0, 6.5
AERIAL_SHARES = (0.1, 0.9)  # of its length from the bow: where the aerial can be on a ship that does not say
AS_CLOSE_M = 15.0  # ships that have collided lie together: they met when they first were about this close
LYING_S = 900.0  # a ship at rest reports every three minutes, and is still there after a few are lost
STRIKING_KN, STRIKING_M = 5.0, 50.0  # slower or smaller ships go alongside others every day


def hull_gaps(fixes: Fixes, fix: np.ndarray, other_fix: np.ndarray, time_s: np.ndarray) -> pl.DataFrame:
    """For pairs of ships, each given by a fix near `time_s`: how close their hulls come round that time.

    `hull_gap_m` takes an aerial of unknown place to be amidships, and `least_gap_m` to be wherever it brings
    the hulls closest. `gap_s` is when, and the gap is infinite if they are never heard together.
    """
    tables = [pl.DataFrame(schema=dict.fromkeys(("hull_gap_m", "least_gap_m", "gap_s"), pl.Float64))]
    for start in range(0, len(fix), PAIRS_AT_ONCE):
        some = np.s_[start : start + PAIRS_AT_ONCE]
        moment_s = np.rint(time_s[some])[:, None] + AROUND_S
        origin = fixes.lat[fix[some], None], fixes.lon[fix[some], None]
        (one, one_m), (other, other_m) = (
            _keels(fixes, at[some], moment_s, origin) for at in (fix, other_fix)
        )
        likely_m, least_m = np.nan_to_num(_apart_m(one, other) - one_m - other_m, nan=np.inf).clip(0)
        first = np.argmax(likely_m <= likely_m.min(axis=1, keepdims=True) + AS_CLOSE_M, axis=1)
        when_s = moment_s[np.arange(len(first)), first]
        tables.append(
            pl.DataFrame([likely_m.min(axis=1), least_m.min(axis=1), when_s], tables[0].schema, orient="col")
        )
    return pl.concat(tables)


def _keels(
    fixes: Fixes, at: np.ndarray, moment_s: np.ndarray, origin: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A hull is all within half its width of a line. Gives the likely and the longest lines, and that half.

    A line is its two ends, as north + east·i in metres from the origin. They are NaN at a moment when the
    ship's place is not known.
    """
    ship = fixes.take(at)
    length_m = np.nan_to_num(ship.numbers("length"), nan=UNKNOWN_LENGTH_M)[:, None]
    width_m = ship.numbers("width")[:, None]
    half_m = np.where(width_m > 0, width_m, length_m / LENGTHS_PER_WIDTH).clip(max=length_m) / 2
    given = ship.numbers("to_bow")[:, None] / length_m
    is_given = given <= 1

    lat, lon, heading_deg = _at_moments(fixes, at, moment_s)
    east_nm, north_nm = offset_nm(*origin, lat, lon)
    aerial, forward = (north_nm + 1j * east_nm) * METRES_PER_NM, np.exp(1j * np.radians(heading_deg))
    fore, aft = np.reshape([(0.5, AERIAL_SHARES[1]), (0.5, 1 - AERIAL_SHARES[0])], (2, 2, 1, 1))
    ahead_m = np.where(is_given, given, fore) * length_m - half_m
    astern_m = np.where(is_given, 1 - given, aft) * length_m - half_m
    return np.array([aerial + forward * ahead_m, aerial - forward * astern_m], np.complex64), half_m


def _apart_m(line: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The least distance between lines: 0 if they cross, and else from an end of one to the other."""
    nearest_m, is_crossed = [], True
    for (bow, stern), ends in ((line, other), (other, line)):
        length_m = np.abs(bow - stern)
        # Turned so that this line runs from 0 to its length along the real axis.
        forward = np.where(length_m > 0, (bow - stern) * length_m.clip(1e-6) ** -1, 1)
        turned = (ends - stern) * forward.conj()
        nearest_m.append(np.abs(turned - turned.real.clip(0, length_m)).min(axis=0))
        is_crossed &= turned[0].imag * turned[1].imag < 0
    return np.where(is_crossed, 0, np.minimum(*nearest_m))


def _at_moments(fixes: Fixes, at: np.ndarray, moment_s: np.ndarray) -> tuple[np.ndarray, ...]:
    """Latitude, longitude and heading of each ship at its row of moments."""
    moments, near = moment_s.ravel(), np.repeat(at, moment_s.shape[1])
    found = fixes.reach(near, moments - fixes.time_s[near], LYING_S)
    before = np.maximum(found - ((fixes.time_s[found] > moments) & (fixes.step_s[found - 1] <= LYING_S)), 0)
    since_s, is_still = moments - fixes.time_s[before], fixes.sog[before] < STOPPED_KN
    is_heard = fixes.step_s[before] <= LONGEST_STEP_S
    # A ship that sinks sends no more, so its last step is carried on for a moment.
    is_reckoned = (
        ~is_heard & ~is_still & (since_s <= RECKONED_S) & (fixes.step_s[before - 1] <= LONGEST_STEP_S)
    )
    step = before - is_reckoned
    following = step + (is_heard | is_reckoned)
    share = (moments - fixes.time_s[step]) / np.maximum(fixes.step_s[step], 1)
    lat, lon = Resampler(step, following, share).positions(fixes.lat, fixes.lon)
    is_placed = (since_s >= 0) & (is_heard | is_reckoned | (is_still & (since_s <= LYING_S)))

    from_deg, to_deg = fixes.heading_deg[step], fixes.heading_deg[following]
    turned_deg = np.nan_to_num(wrap_deg(to_deg - from_deg)) * share.clip(0, 1)
    placed = (np.where(is_placed, lat, np.nan), lon, np.nan_to_num(from_deg) + turned_deg)
    return tuple(each.reshape(moment_s.shape) for each in placed)


def runs_at_ships_at_rest(fixes: Fixes) -> pl.DataFrame:
    """Where a ship loses its way beside one that lies still, in the columns of `passings_of`.

    Passings are between ships under way, and a ship at anchor can be run down too.
    """
    thinned = fixes.thinned
    knots, is_heard = thinned.step_kn, thinned.step_s <= 2 * LONGEST_STEP_S
    slows = np.flatnonzero(
        ((knots > STRIKING_KN) & is_heard)[:-2] & (knots[2:] < knots[:-2] / 2) & is_heard[1:-1]
    )
    slows = slows[thinned.take(slows).numbers("length") >= STRIKING_M] + 1
    lying = (
        np.flatnonzero((thinned.sog < UNDER_WAY_KN) & (thinned.step_s <= LYING_S)) if len(slows) else slows
    )
    pairs = np.zeros((0, 2), np.int64)
    if len(lying):
        # In this space, the longest wait between a still ship's reports is as far as a passing reaches.
        def placed(at: np.ndarray) -> KDTree:
            when = (thinned.time_s[at] - thinned.time_s[slows[0]]) / LYING_S * PASSING_NM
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
    return pl.DataFrame(
        {"fix": fix, "other_fix": other_fix, "time_s": thinned.time_s[one], "apart_nm": apart_nm}
    )

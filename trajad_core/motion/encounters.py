"""Every time that two ships under way pass each other, and how close they come."""

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.steps import changes
from trajad_core.computing import compiled
from trajad_core.geo import NM_PER_DEGREE, offset_nm
from trajad_core.motion.fixes import THIN_S, Fixes
from trajad_core.units import STOPPED_KN, UNDER_WAY_KN

PASSING_NM = 0.5  # farther apart, two ships have nothing to do with each other
LONGEST_STEP_S = 200.0  # between reports farther apart, a straight line no longer says where the ship was
RECKONED_S = 60.0  # the least time for which a last course is carried on
TICK_S = 120.0  # how often ships are paired, and how far before and after that a pair is followed
SEARCH_NM = 1.5  # ships that close at 30 kn come within PASSING_NM in one tick
SAME_PASSING_TICKS = 15  # ships that stay near each other pass again only this long after their closest
JITTER_NM = 0.01
SAMPLE_S = 4.0  # over so short a time, both ships sail straight


def passings_of(fixes: Fixes, usable: np.ndarray) -> pl.DataFrame:
    """One row for each passing, at its closest. `usable` marks the thinned steps that may take part.

    `fix` and `other_fix` are each ship's last before `time_s`. `apart_nm` is between their antennas.
    """
    thinned = fixes.thinned
    under_way = (thinned.step_kn > UNDER_WAY_KN) & (thinned.step_kn < MAX_SPEED_KN)
    is_heard = thinned.step_s <= LONGEST_STEP_S + THIN_S
    steps = np.flatnonzero(usable & under_way & is_heard)
    # One more tick after its last report, or a ship that sinks could meet its end beyond the reach of any.
    step, tick, lat, lon = thinned.on_clock(steps, TICK_S, ~is_heard[steps + 1] * TICK_S)
    order = np.argsort((tick - tick.min(initial=2**40)) * 256 + lat)
    step, tick, lat, lon = step[order], tick[order], lat[order], lon[order]
    east_nm, north_nm = offset_nm(
        thinned.lat[step], thinned.lon[step], thinned.lat[step + 1], thinned.lon[step + 1]
    )
    hours = thinned.step_s[step] / 3600
    partner, apart_nm, in_s = _nearest(tick, thinned.ship[step], lat, lon, east_nm / hours, north_nm / hours)

    # A pair is seen from both sides and at several ticks. Keep its closest.
    at = np.flatnonzero(partner >= 0)
    seen = pl.DataFrame(
        {
            "step": np.minimum(step[at], step[partner[at]]),
            "other_step": np.maximum(step[at], step[partner[at]]),
            "tick": tick[at],
            "about_s": tick[at] * TICK_S + in_s[at],
            "apart_nm": apart_nm[at],
        }
    )
    track, other_track = (thinned.track[seen[name]].astype(np.int64) for name in ("step", "other_step"))
    seen = seen.with_columns(pair=track << 32 | other_track).sort("pair", "tick", "apart_nm")
    seen = seen.filter(changes(seen["pair"].to_numpy()) | changes(seen["tick"].to_numpy()))
    seen = seen.filter(_closest_of_passing(*(seen[name].to_numpy() for name in ("pair", "tick", "apart_nm"))))

    fix, other_fix = (
        fixes.at_rows(thinned.row[seen[name]]).astype(np.int64) for name in ("step", "other_step")
    )
    time_s, apart_nm = _closest(
        fixes.time_s,
        fixes.step_s,
        fixes.lat,
        fixes.lon,
        fix,
        other_fix,
        seen["about_s"].to_numpy(writable=True),
    )
    columns = {
        "fix": fix,
        "other_fix": other_fix,
        "time_s": time_s,
        "apart_nm": apart_nm,
    }
    return pl.DataFrame(columns).filter(pl.col("apart_nm") <= PASSING_NM)


@compiled
def _closest_of_passing(pair: np.ndarray, tick: np.ndarray, apart_nm: np.ndarray) -> np.ndarray:
    """For rows in order of pair and tick, whether none is closer among the unbroken run round each."""
    closest = np.ones(len(pair), np.bool_)
    for one in range(len(pair)):
        for later in range(one + 1, len(pair)):
            parted = pair[later] != pair[one] or tick[later] - tick[later - 1] > 3
            if parted or tick[later] - tick[one] > SAME_PASSING_TICKS:
                break
            closest[one if apart_nm[later] < apart_nm[one] else later] = False
    return closest


@compiled
def _approach(
    east_nm: float, north_nm: float, east_kn: float, north_kn: float, within_s: float
) -> tuple[float, float]:
    """From one ship's place and velocity as seen from the other: how close they come, and in how long."""
    hours = -(east_nm * east_kn + north_nm * north_kn) / max(east_kn**2 + north_kn**2, 1e-9)
    hours = min(max(hours, -within_s / 3600), within_s / 3600)
    return np.sqrt((east_nm + hours * east_kn) ** 2 + (north_nm + hours * north_kn) ** 2), hours * 3600


@compiled
def turn_deg(from_deg: float, to_deg: float) -> float:
    """From one heading or longitude to another, the short way round."""
    turn = to_deg - from_deg
    return turn if abs(turn) < 180 else turn - 360 * np.rint(turn / 360)


@compiled
def _nearest(
    tick: np.ndarray,
    ship: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    east_kn: np.ndarray,
    north_kn: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each ship at each tick, the one that comes closest (or -1), how close, and in how many seconds.

    The rows are in order of tick and latitude. One partner each keeps a regatta from making countless pairs.
    """
    partner, apart_nm, in_s = np.full(len(tick), -1), np.full(len(tick), PASSING_NM), np.zeros(len(tick))
    for one in range(len(tick)):
        nm_per_lon = NM_PER_DEGREE * np.cos(np.radians(lat[one]))
        for other in range(one + 1, len(tick)):
            north_nm = (lat[other] - lat[one]) * NM_PER_DEGREE
            if tick[other] != tick[one] or north_nm > SEARCH_NM:
                break
            east_nm = turn_deg(lon[one], lon[other]) * nm_per_lon
            if abs(east_nm) > SEARCH_NM:
                continue
            east_gain, north_gain = east_kn[other] - east_kn[one], north_kn[other] - north_kn[one]
            gain_squared = east_gain**2 + north_gain**2
            # Most pairs would be no closer than each ship's best so far, even on their whole lines.
            best_nm, across = max(apart_nm[one], apart_nm[other]), east_nm * north_gain - north_nm * east_gain
            if across**2 > 1.001 * best_nm**2 * gain_squared:
                continue
            if gain_squared < STOPPED_KN**2 or ship[one] == ship[other]:  # in company
                continue
            miles, seconds = _approach(east_nm, north_nm, east_gain, north_gain, TICK_S)
            for this, that in ((one, other), (other, one)):
                # Of two equally close, the lower ship: the order of the rows must not decide.
                tied = miles == apart_nm[this] and partner[this] >= 0 and ship[that] < ship[partner[this]]
                if miles < apart_nm[this] or tied:
                    partner[this], apart_nm[this], in_s[this] = that, miles, seconds
    return partner, apart_nm, in_s


@compiled
def _fix_before(time_s: np.ndarray, step_s: np.ndarray, fix: int, moment_s: float) -> int:
    """The last fix before a moment on the track of `fix`, or else the track's first."""
    while fix > 0 and time_s[fix] > moment_s and step_s[fix - 1] < np.inf:
        fix -= 1
    while time_s[fix] + step_s[fix] <= moment_s:
        fix += 1
    return fix


@compiled
def _step_at(time_s: np.ndarray, step_s: np.ndarray, fix: int, moment_s: float) -> int:
    """The step that says where a ship is, given its last fix before a moment; -1 if none does."""
    if moment_s < time_s[fix]:
        return -1
    if step_s[fix] <= LONGEST_STEP_S:
        return fix
    return fix - 1 if is_carried_on(step_s[fix - 1], moment_s - time_s[fix]) else -1


@compiled
def is_carried_on(last_step_s: float, unheard_s: float) -> bool:
    """A ship that sinks sends no more, so it is taken to hold its course until its next report was due."""
    return last_step_s <= LONGEST_STEP_S and unheard_s <= max(last_step_s, RECKONED_S)


@compiled
def _closest(
    time_s: np.ndarray,
    step_s: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    fix: np.ndarray,
    other_fix: np.ndarray,
    about_s: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The time and distance at which each pair is closest, by all their reports.

    `fix` and `other_fix` come as any fix of each ship near `about_s`, and are moved to the last before then.
    """
    when_s, apart_nm = about_s.copy(), np.full(len(fix), np.inf)
    for pair in range(len(fix)):
        one, other = fix[pair], other_fix[pair]
        nm_per_lon = NM_PER_DEGREE * np.cos(np.radians(lat[one]))
        met_s, met_east_nm, met_north_nm = np.inf, 0.0, 0.0
        for sample in range(int(2 * TICK_S / SAMPLE_S) + 1):
            moment_s = np.rint(about_s[pair]) - TICK_S + sample * SAMPLE_S
            one, other = (
                _fix_before(time_s, step_s, one, moment_s),
                _fix_before(time_s, step_s, other, moment_s),
            )
            own, its = _step_at(time_s, step_s, one, moment_s), _step_at(time_s, step_s, other, moment_s)
            if min(own, its) < 0 or (own != one and its != other):  # one of the two must really be heard
                continue
            east_nm, north_nm = (
                turn_deg(lon[own], lon[its]) * nm_per_lon,
                (lat[its] - lat[own]) * NM_PER_DEGREE,
            )
            east_kn = north_kn = 0.0
            for step, sign in ((its, 1.0), (own, -1.0)):
                per_hour = sign * 3600 / max(step_s[step], 1.0)
                east = turn_deg(lon[step], lon[step + 1]) * nm_per_lon * per_hour
                north = (lat[step + 1] - lat[step]) * NM_PER_DEGREE * per_hour
                hours = (moment_s - time_s[step]) / 3600
                east_nm, north_nm = east_nm + east * hours, north_nm + north * hours
                east_kn, north_kn = east_kn + east, north_kn + north
            miles, seconds = _approach(east_nm, north_nm, east_kn, north_kn, SAMPLE_S / 2)
            # Ships that have collided lie together. They are closest when they meet, not later. That shows
            # in the way made since, as between reports seconds apart GPS scatter reads as speed.
            since_nm = np.sqrt((east_nm - met_east_nm) ** 2 + (north_nm - met_north_nm) ** 2)
            together = since_nm < UNDER_WAY_KN * (moment_s - met_s) / 3600
            if miles < apart_nm[pair] - together * JITTER_NM:
                when_s[pair], apart_nm[pair] = moment_s + seconds, miles
                met_s, met_east_nm, met_north_nm = moment_s, east_nm, north_nm
                fix[pair], other_fix[pair] = one, other
    return when_s, apart_nm

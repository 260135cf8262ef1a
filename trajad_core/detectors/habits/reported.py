"""The figures of odd stretches, from their own reports, so that the analyst can check each of them."""

from dataclasses import replace

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.speeds import STEERAGE_KN, STOPPED_KN, UNDER_WAY_KN
from trajad_core.ais.stops import find_stops
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.detectors.fixes import durations_s, thinned
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.steps import MINUTE_S, agree, longest_wait_s

LATE_STAMP_S = 180.0  # satellite time stamps are off by up to this
LEAP_KN, LEAP_CRUISES = 50.0, 3  # a step faster than both is no sailing
LEAST_MISS_NM = 0.1


def reported_figures(
    trajectories: Trajectories,
    rows: np.ndarray,
    first_fix: np.ndarray,
    last_fix: np.ndarray,
    step_s: float,
    cruise_kn: np.ndarray,
    believed: np.ndarray,
) -> dict[str, np.ndarray]:
    """Fields of `reasons.Stretch`. Where `believed`, the reported speed mostly fits the positions."""
    every = Runs(ragged.offsets_of(last_fix - first_fix + 1))
    at = every.index + every.spread(first_fix - every.offsets[:-1])
    arrays = {name: getattr(trajectories, name)[at] for name in FIX_ARRAYS}
    reports = replace(trajectories, table=trajectories.table[rows], offsets=every.offsets, **arrays)
    wait_s = longest_wait_s(trajectories, step_s)[rows]

    # Between reports a few seconds apart, GPS noise would add miles and turns.
    path = thinned(reports, MINUTE_S)
    runs = Runs(path.offsets)
    before, after = runs.window(1)
    east_nm, north_nm = geo.offset_nm(path.lat[before], path.lon[before], path.lat, path.lon)
    leg, leg_s = east_nm + 1j * north_nm, path.time_s - path.time_s[before]
    leg_kn = np.abs(leg) / np.maximum(leg_s, 1) * 3600
    # A ship that reports lying still turns only with its GPS scatter.
    way_kn = np.where(runs.spread(believed), np.minimum(leg_kn, path.sog_kn), leg_kn)
    steering = np.minimum(way_kn, way_kn[after]) > STEERAGE_KN
    turn_deg = np.angle(leg[after] * leg.conj(), deg=True) * steering
    miss_nm = _contradicted_nm(path, runs, leg, leg_s, runs.spread(believed), runs.spread(cruise_kn))

    duration_s, sailed_nm = durations_s(reports), runs.sum(np.abs(leg))
    reported_nm = runs.sum((path.sog_kn + path.sog_kn[before]) / 2 * leg_s / 3600)
    hours = duration_s / 3600
    # Late stamps shift the ends of a stretch, and do not discredit the reported speed.
    slack_nm = np.minimum(reported_nm / hours, cruise_kn) * LATE_STAMP_S / 3600 * believed
    as_reported = agree(np.maximum(np.abs(reported_nm - sailed_nm) - slack_nm, 0) / hours, sailed_nm / hours)
    leg_kn[runs.offsets[:-1]] = leg_kn[runs.offsets[:-1] + 1]
    by_positions = _speeds(runs, path.time_s, leg_kn, wait_s) | {"mean_kn": sailed_nm / hours}
    by_reports = _speeds(every, reports.time_s, reports.sog_kn, wait_s) | {"mean_kn": reported_nm / hours}
    return {name: np.where(as_reported, by_reports[name], by_positions[name]) for name in by_reports} | {
        "as_reported": as_reported,
        "duration_s": duration_s,
        "sailed_nm": sailed_nm,
        "made_good_nm": geo.distance_nm(
            *(axis[fix] for fix in (first_fix, last_fix) for axis in (trajectories.lat, trajectories.lon))
        ),
        "extent_nm": path.steps().extent_nm(path.offsets),
        "turned_deg": runs.sum(np.abs(turn_deg)),
        "net_turn_deg": runs.sum(turn_deg),
        "contradicted": runs.sum(miss_nm > 0),
        "worst_miss_nm": runs.max(miss_nm),
    }


def _speeds(
    runs: Runs, time_s: np.ndarray, speed_kn: np.ndarray, wait_s: np.ndarray
) -> dict[str, np.ndarray]:
    """The range of speed on each stretch, and its longest stop that holds no silence."""
    begins = (runs.index == runs.first) | (np.diff(time_s, prepend=0) > runs.spread(wait_s))
    stops = find_stops(speed_kn < STOPPED_KN, time_s, begins)
    stop_s = np.zeros(len(time_s))
    stop_s[stops.first] = time_s[stops.last] - time_s[stops.first]
    return {"low_kn": -runs.max(-speed_kn), "high_kn": runs.max(speed_kn), "stop_s": runs.max(stop_s)}


def _contradicted_nm(
    path: Trajectories,
    runs: Runs,
    leg: np.ndarray,
    leg_s: np.ndarray,
    believed: np.ndarray,
    cruise_kn: np.ndarray,
) -> np.ndarray:
    """For each position that the ship cannot have sailed to, how far it is off; else 0."""
    velocity = path.sog_kn * np.exp(1j * np.radians(90 - path.cog_deg))
    earlier = velocity[runs.window(1)[0]]
    steady = believed & (path.sog_kn > UNDER_WAY_KN) & (np.abs(velocity - earlier) < path.sog_kn / 4)
    # Dead reckoning, for the time within reach of the stamp that fits the position best.
    velocity = (velocity + earlier) / 2
    sailed_s = 3600 * (leg * velocity.conj()).real / np.maximum(np.abs(velocity) ** 2, 1e-9)
    miss_nm = np.abs(leg - velocity * np.clip(sailed_s, leg_s - LATE_STAMP_S, leg_s + LATE_STAMP_S) / 3600)
    least_nm = LEAST_MISS_NM + runs.spread(path.table["rounding_deg"].to_numpy()) * geo.NM_PER_DEGREE
    off_track = steady & (miss_nm > least_nm + path.sog_kn * leg_s / 3600 / 2)
    leap = ~steady & (np.abs(leg) > least_nm + np.maximum(LEAP_KN, LEAP_CRUISES * cruise_kn) * leg_s / 3600)
    return np.where(off_track, miss_nm, np.abs(leg) * leap)

"""Where along each trajectory it is oddest, and the figures of that stretch, read from its own reports."""

from dataclasses import replace

import numpy as np
import polars as pl

from trajad_core import geo, ragged
from trajad_core.ais.motion import find_stops
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.detectors.contract import Findings
from trajad_core.detectors.fixes import durations_s, first_fix_from, thinned
from trajad_core.detectors.habits.cues import Comparison, Usual
from trajad_core.detectors.habits.motion import NEAR_NM, STEPS_PER_PROBE, longest_wait_s, margin_kn
from trajad_core.detectors.habits.network import Judgement
from trajad_core.detectors.habits.reasons import Stretch, sign_and_reason
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.witnesses import FAR_NM
from trajad_core.units import DAY_S, MINUTE_S, STEERAGE_KN, STOPPED_KN, UNDER_WAY_KN

FEWEST_FIXES = 5
LATE_STAMP_S = 180.0  # satellite time stamps are off by up to this
LEAP_KN = 50.0  # a step that is so much faster than the ship cruises is no sailing


def explain(trajectories: Trajectories, rows: np.ndarray, judgement: Judgement) -> Findings:
    """For the judged `rows` of some trajectories."""
    here, runs, (peak, odd) = judgement.here, judgement.here.runs, judgement.where()
    # It grows from the peak while it is half as likely to be odd, to a day at most: more tells nobody where.
    reach = int(max(DAY_S / (STEPS_PER_PROBE * here.atlas.step_s) - 1, 0) // 2)
    first, last = runs.best_stretch(odd - runs.spread(odd[peak]) / 2, peak, reach)
    first_fix, last_fix = _fixes_between(trajectories, rows, here, first, last)

    figures = _reported(trajectories, rows, first_fix, last_fix, here) | _beside_others(
        here, first, peak, last
    )
    each_stretch = zip(*(figures[name].tolist() for name in Stretch._fields[1:]), strict=True)
    chances = pl.DataFrame(judgement.chances()).iter_rows(named=True)
    told = [
        sign_and_reason(Stretch(here.timed, *values), chance, score)
        for values, chance, score in zip(each_stretch, chances, judgement.score.tolist(), strict=True)
    ]
    start_s, end_s = trajectories.time_s[[first_fix, last_fix]]
    return Findings(
        judgement.score, start_s, end_s, [each[1] for each in told], [each[0] for each in told], figures
    )


def _fixes_between(
    trajectories: Trajectories, rows: np.ndarray, here: Comparison, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last report of each stretch, which has two at least."""
    half_s = STEPS_PER_PROBE * here.atlas.step_s / 2
    start_s = here.motion.time_s[first] - half_s
    end_s = here.motion.time_s[last] + np.where(last == here.runs.offsets[1:] - 1, 2 * half_s, half_s)
    first_fix, last_fix = (first_fix_from(trajectories, time_s, rows) for time_s in (start_s, end_s))
    last_fix -= trajectories.time_s[last_fix] > end_s
    # Among sparse reports, a turn or a change of speed shows only together with the reports on either side.
    widened = last_fix - first_fix + 1 < FEWEST_FIXES
    first_fix, last_fix = first_fix - widened, last_fix + widened
    earliest, latest = trajectories.offsets[rows], trajectories.offsets[rows + 1] - 1
    return np.clip(first_fix, earliest, latest - 1), np.clip(last_fix, earliest + 1, latest)


def _pieces(first: np.ndarray, last: np.ndarray) -> tuple[Runs, np.ndarray]:
    """A run for each range of indices, and all those indices."""
    at, offsets = ragged.between(first, last)
    return Runs(offsets), at


def _beside_others(
    here: Comparison, first: np.ndarray, peak: np.ndarray, last: np.ndarray
) -> dict[str, np.ndarray]:
    motion, usual, (inside, at) = here.motion, Usual.of(here, peak), _pieces(first, last)
    course_deg = geo.course_deg(motion.east[at], motion.north[at])
    flow_deg = geo.course_deg(here.flow_east[at], here.flow_north[at])
    # Where others go both ways, or the ship lies still, it is at no angle to the traffic.
    has_angle = (np.hypot(here.flow_east[at], here.flow_north[at]) > 1 / 2) & (
        motion.speed_kn[at] > STEERAGE_KN
    )
    off_deg = np.abs(geo.wrap_deg(course_deg - flow_deg)) * has_angle
    # Of the probe with the median angle, so that the words hold for most of the stretch.
    median_deg = inside.sorted(off_deg)[inside.offsets[:-1] + (inside.counts - 1) // 2]
    typical = ragged.argmax(-np.abs(off_deg - inside.spread(median_deg)), inside.offsets)
    farthest_nm = inside.max(here.nearest_nm[at])
    return {
        "usual_low_kn": usual.speed_low_kn,
        "usual_high_kn": usual.speed_high_kn,
        "course_deg": course_deg[typical],
        "flow_deg": np.where(has_angle[typical], flow_deg[typical], np.nan),
        "off_routes_nm": np.where(farthest_nm < FAR_NM / 2, farthest_nm * here.atlas.scale, np.nan),
        "among_routes": inside.mean(here.nearest_nm[at] < NEAR_NM) >= 1 / 2,
    }


def _reported(
    trajectories: Trajectories,
    rows: np.ndarray,
    first_fix: np.ndarray,
    last_fix: np.ndarray,
    here: Comparison,
) -> dict[str, np.ndarray]:
    """The figures that the analyst can check against the reports of each stretch."""
    every, at = _pieces(first_fix, last_fix)
    arrays = {name: getattr(trajectories, name)[at] for name in FIX_ARRAYS}
    reports = replace(trajectories, table=trajectories.table[rows], offsets=every.offsets, **arrays)
    wait_s = longest_wait_s(trajectories, here.atlas.step_s)[rows]
    cruise_kn = here.motion.cruise_kn[here.runs.offsets[:-1]]
    believed = here.runs.mean(here.motion.believed) > 1 / 2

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
    turn_deg = np.angle(leg[after] * leg.conj(), deg=True) * steering * (after > runs.index)
    miss_nm = _contradicted_nm(path, runs, leg, leg_s, runs.spread(believed), runs.spread(cruise_kn))

    duration_s, sailed_nm = durations_s(reports), runs.sum(np.abs(leg))
    made_kn = sailed_nm / duration_s * 3600
    reported_kn = runs.sum((path.sog_kn + path.sog_kn[before]) / 2 * leg_s) / duration_s
    # Late stamps shift the ends of a stretch, and do not discredit the reported speed.
    slack_kn = np.minimum(reported_kn, cruise_kn) * LATE_STAMP_S / duration_s * believed
    as_reported = np.abs(reported_kn - made_kn) < margin_kn(made_kn) + slack_kn
    leg_kn[runs.offsets[:-1]] = leg_kn[runs.offsets[:-1] + 1]
    by_positions = _speeds(runs, path.time_s, leg_kn, wait_s) | {"mean_kn": made_kn}
    by_reports = _speeds(every, reports.time_s, reports.sog_kn, wait_s) | {"mean_kn": reported_kn}
    ends = (axis[fix] for fix in (first_fix, last_fix) for axis in (trajectories.lat, trajectories.lon))
    return {name: np.where(as_reported, by_reports[name], by_positions[name]) for name in by_reports} | {
        "as_reported": as_reported,
        "duration_s": duration_s,
        "sailed_nm": sailed_nm,
        "made_good_nm": geo.distance_nm(*ends),
        "extent_nm": path.steps().extent_nm(path.offsets),
        "turned_deg": runs.sum(np.abs(turn_deg)),
        "net_turn_deg": runs.sum(turn_deg),
        "steered_deg": runs.sum(np.abs(geo.wrap_deg(path.cog_deg - path.cog_deg[before]))),
        "contradicted": runs.sum(miss_nm > 0),
        "worst_miss_nm": runs.max(miss_nm),
        "reported_kn": reported_kn,
        # Where its speeds are borne out, it has not cruised faster than it ever reported.
        "cruise_kn": np.where(as_reported, np.minimum(cruise_kn, _top_kn(trajectories, rows)), cruise_kn),
    }


def _top_kn(trajectories: Trajectories, rows: np.ndarray) -> np.ndarray:
    at, offsets = ragged.gather(trajectories.offsets, rows)
    return Runs(offsets).max(trajectories.sog_kn[at])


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
    steady = believed & (path.sog_kn > UNDER_WAY_KN) & (np.abs(velocity - earlier) < margin_kn(path.sog_kn))
    # Dead reckoning, for the time within reach of the stamp that fits the position best.
    velocity = (velocity + earlier) / 2
    sailed_s = 3600 * (leg * velocity.conj()).real / np.maximum(np.abs(velocity), 1) ** 2
    miss_nm = np.abs(leg - velocity * np.clip(sailed_s, leg_s - LATE_STAMP_S, leg_s + LATE_STAMP_S) / 3600)
    least_nm = NEAR_NM / 2 + runs.spread(path.table["rounding_deg"].to_numpy()) * geo.NM_PER_DEGREE
    off_track = steady & (miss_nm > least_nm + path.sog_kn * leg_s / 3600 / 2)
    leap = ~steady & (np.abs(leg) > least_nm + (LEAP_KN + cruise_kn) * leg_s / 3600)
    return np.where(off_track, miss_nm, np.abs(leg) * leap)

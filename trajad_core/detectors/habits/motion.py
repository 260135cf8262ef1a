"""How each ship moves, read from its positions alone: reported speeds and courses are often wrong."""

from __future__ import annotations

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.contract import SHIP_KEY
from trajad_core.detectors.habits.runs import Runs

MINUTE_S = 60.0
DAY_S = 86_400
STEPS_PER_PROBE = 3
STEPS_PER_VOYAGE = 150  # with far fewer, a manoeuvre falls between two probes
MOST_STEPS_PER_REPORT = 10  # bounds the work
STILL_KN = 1.0
STEERAGE_KN = 1.5  # below it a course is mostly position noise
SWINGING_NM = 0.2  # a ship that never gets farther lies at anchor, and its movement is GPS scatter
FASTEST_KN = 200.0
SHARPEST_TURN = np.radians(150)  # in one step; a sharper one is a report that came out of order
# Ships berth, anchor and pick up pilots at the ends of a voyage, each in its own way.
ENDS_SHARE, ENDS_NM, ENDS_WEIGHT = 0.2, 3.0, 0.1
BEND_MIN = 10.0  # a bend is measured over the distance cruised in this time, both astern and ahead
LEAST_WEIGHT = 4.0  # in probes: a voyage that is all ends can still be odd


def step_for(trajectories: Trajectories) -> float:
    """A minute, or longer where reports are far apart: the more so, the longer the voyages are."""
    first, last = trajectories.offsets[:-1], trajectories.offsets[1:] - 1
    duration_s = trajectories.time_s[last] - trajectories.time_s[first]
    # Over all reports, because a few long sparse voyages hold most of the steps.
    shortest_s = duration_s.sum() / (last - first).sum() / MOST_STEPS_PER_REPORT
    longest_s = np.median(duration_s / (last - first)) / STEPS_PER_PROBE
    step_s = min(max(np.median(duration_s) / STEPS_PER_VOYAGE, shortest_s), longest_s)
    return MINUTE_S * max(1.0, float(step_s // MINUTE_S))


@dataclass(frozen=True, eq=False)
class Motion:
    """Probes a few steps apart along each trajectory. Directions are complex: east + 1j * north."""

    runs: Runs
    ship: np.ndarray  # per trajectory: a hash of the MMSI
    day: np.ndarray  # per trajectory: of departure
    extent_nm: np.ndarray  # per trajectory: across the box that holds it
    end_s: np.ndarray  # per trajectory
    time_s: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    speed_kn: np.ndarray
    cruise_kn: np.ndarray  # the trajectory's own
    heading: np.ndarray  # of length 1, shrinking to 0 as the ship stops
    under_way: np.ndarray  # 0 at rest, 1 from cruising speed
    mid_voyage: np.ndarray  # 1, falling towards both ends
    turning: np.ndarray  # radians a step, counting less the slower the ship goes
    swing_deg: np.ndarray  # plain degrees turned to either side, for the words
    net_swing_deg: np.ndarray
    winding: np.ndarray  # how far the path exceeds the straight line over a quarter of an hour
    bend: np.ndarray  # 0 where the path leads straight on, 1 where it goes back the way it came
    slowness: np.ndarray  # log of cruising speed over speed
    dip: np.ndarray  # log of the speed held both earlier and later over speed

    @classmethod
    def of(cls, trajectories: Trajectories, step_s: float) -> Motion:
        steps = trajectories.resampled(step_s)
        runs = Runs(steps.offsets)
        before, after = runs.window(1)
        east_nm, north_nm = _legs_nm(steps.lat, steps.lon, runs)
        scale = step_s / MINUTE_S
        extent_nm = np.hypot(_breadth_nm(runs, east_nm), _breadth_nm(runs, north_nm))
        travels = runs.spread(np.clip(extent_nm / SWINGING_NM - 1, 0, 1))
        east_nm, north_nm = east_nm * travels, north_nm * travels
        leg_nm = np.hypot(east_nm, north_nm)
        hours = np.maximum(steps.time_s[after] - steps.time_s[before], 1).astype(np.float32) / 3600
        leg = east_nm + 1j * north_nm
        velocity = (leg + np.where(after > runs.index, leg[after], 0)) / hours
        speed_kn = np.minimum(np.abs(velocity), FASTEST_KN)
        cruise_kn = runs.spread(runs.self_weighted_quantile(speed_kn, 0.6))
        under_way = np.minimum(speed_kn / np.maximum(cruise_kn, 2), 1)
        steering = np.minimum(speed_kn[before], speed_kn[after]) > STEERAGE_KN
        swing_deg = np.angle(velocity[after] * velocity[before].conj(), deg=True) * steering
        swing_deg *= STEPS_PER_PROBE / 2
        # From leg to leg, because the smoother velocity hides a fast ship's weaving.
        slower_kn = np.minimum(leg_nm, leg_nm[after]) * (3600 / step_s)
        turn = np.abs(np.angle(leg[after] * leg.conj()))
        turn *= (turn < SHARPEST_TURN) * np.minimum(slower_kn / np.maximum(cruise_kn, 2), 1) ** 3
        # The offset keeps a stop from outweighing everything else on a log scale.
        smooth_kn = runs.mean_around(speed_kn, 1)
        pace = np.log(smooth_kn + 0.15 * cruise_kn + 0.3)
        dip = np.maximum(runs.brim(runs.mean_around(pace, 2)) - pace, 0)

        at = np.flatnonzero((runs.index - runs.first) % STEPS_PER_PROBE == 0)
        first, last, cruise_kn = runs.first[at], runs.last[at], cruise_kn[at]
        probes = Runs(ragged.offsets_of(-(-runs.counts // STEPS_PER_PROBE)))

        def mean_near(values: np.ndarray, half: int) -> np.ndarray:
            start, end = np.maximum(at - half, first), np.minimum(at + half, last)
            return runs.sum_between(values, start, end) / (end - start + 1).astype(np.float32)

        length_nm = runs.sum(leg_nm).astype(np.float32)
        sailed_nm, whole_nm = runs.sum_between(leg_nm, first, at), probes.spread(length_nm)
        from_end_nm = np.minimum(sailed_nm, whole_nm - sailed_nm)
        inside = np.clip(from_end_nm / np.minimum(ENDS_SHARE * whole_nm + 0.01, ENDS_NM * scale), 0, 1)
        mid_voyage = ENDS_WEIGHT + (1 - ENDS_WEIGHT) * inside
        mid_voyage *= probes.spread(np.maximum(LEAST_WEIGHT / probes.sum(mid_voyage), 1).astype(np.float32))
        excess_nm = mean_near(leg_nm, 8) - np.hypot(mean_near(east_nm, 8), mean_near(north_nm, 8))
        winding = np.sqrt(np.maximum(excess_nm, 0) * (3600 / step_s) / (cruise_kn + 1))
        # By distance and not by time, so that it spans a stop of any length.
        astern, ahead = runs.reach(leg_nm, at, (cruise_kn + 0.3) * (BEND_MIN / 60 * scale))
        path_nm, *chord_nm = (runs.sum_between(nm, astern + 1, ahead) for nm in (leg_nm, east_nm, north_nm))
        return cls(
            runs=probes,
            ship=_ship_keys(trajectories),
            day=(steps.time_s[steps.offsets[:-1]] // DAY_S).astype(np.int32),
            extent_nm=extent_nm,
            end_s=trajectories.time_s[trajectories.offsets[1:] - 1],
            time_s=steps.time_s[at],
            lat=steps.lat[at].astype(np.float32),
            lon=steps.lon[at].astype(np.float32),
            speed_kn=smooth_kn[at],
            cruise_kn=cruise_kn,
            heading=velocity[at] / np.maximum(np.abs(velocity[at]), STEERAGE_KN),
            under_way=under_way[at],
            mid_voyage=mid_voyage,
            turning=mean_near(turn, 1),
            swing_deg=mean_near(np.abs(swing_deg), 1),
            net_swing_deg=mean_near(swing_deg, 1),
            winding=winding * mean_near(under_way, 8),
            bend=np.sqrt(np.maximum(path_nm - np.hypot(*chord_nm), 0) / (path_nm + 0.01)),
            slowness=np.log(1.15 * cruise_kn + 0.3) - pace[at],
            dip=dip[at],
        )


def _legs_nm(lat: np.ndarray, lon: np.ndarray, runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """Miles east and north from the step before; nothing for a trajectory's first."""
    before = runs.window(1)[0]
    east_nm, north_nm = geo.offset_nm(lat[before], lon[before], lat, lon)
    return east_nm.astype(np.float32), north_nm.astype(np.float32)


def _breadth_nm(runs: Runs, legs_nm: np.ndarray) -> np.ndarray:
    from_start_nm = runs.sum_between(legs_nm, runs.first, runs.index)
    return runs.max(from_start_nm) + runs.max(-from_start_nm)


def _ship_keys(trajectories: Trajectories) -> np.ndarray:
    if SHIP_KEY in trajectories.table.columns:
        return trajectories.table[SHIP_KEY].to_numpy()
    digests = (blake2b(str(mmsi).encode(), digest_size=8).digest() for mmsi in trajectories.table["mmsi"])
    return np.frombuffer(b"".join(digests), "<i8")

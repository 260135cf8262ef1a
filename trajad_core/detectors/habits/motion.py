"""How each ship moves, read at probes a few steps apart, and set against its own passage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.speeds import STEERAGE_KN, STOPPED_KN, UNDER_WAY_KN
from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.contract import UNFINISHED
from trajad_core.detectors.habits import keys, tuning
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.steps import MINUTE_S, EvenSteps

DAY_S = 86_400


@dataclass(frozen=True, eq=False)
class Motion:
    """Trajectory i has the probes `offsets[i]:offsets[i + 1]`. Every other array has an entry per probe."""

    offsets: np.ndarray
    # The same all along a trajectory:
    ship: np.ndarray  # its key
    day: np.ndarray  # of departure
    unfinished: np.ndarray
    extent_nm: np.ndarray  # across the box that holds it
    cruise_kn: np.ndarray
    # At the probe:
    time_s: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    doubt_nm: np.ndarray  # how far from there the ship may truly have been
    seen: np.ndarray  # False in and beside a silence
    weight: np.ndarray  # below 1 where reports are coarser than probes, and one report speaks for several
    believed: np.ndarray  # the reported speed fits the positions
    east: np.ndarray  # with `north`, the course: of length 1, shrinking to 0 as the ship stops
    north: np.ndarray
    speed_kn: np.ndarray
    under_way: np.ndarray  # 0 at rest, 1 from cruising speed
    slowness: np.ndarray  # log of cruising speed over speed
    dip: np.ndarray  # log of the speed held both earlier and later over speed
    turning: np.ndarray  # radians a step to either side, counting less the slower the ship goes
    circling: np.ndarray  # radians a step to one side
    # From 0 to 1:
    turning_back: np.ndarray
    voyage_ends: np.ndarray
    berthing: np.ndarray  # near a halt
    routine: np.ndarray  # on water that several legs of this voyage share

    def take(self, rows: np.ndarray) -> Motion:
        at, offsets = ragged.gather(self.offsets, rows)
        return Motion(offsets, *(getattr(self, name)[at] for name in _PER_PROBE))

    @classmethod
    def joined(cls, parts: Sequence[Motion]) -> Motion:
        offsets = ragged.offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(offsets, *(np.concatenate([getattr(part, name) for part in parts]) for name in _PER_PROBE))


_PER_PROBE = [field.name for field in fields(Motion)][1:]


def read_motion(trajectories: Trajectories, step_s: float, interval_s: float) -> Motion:
    """`interval_s` is the time between reports in the training traffic."""
    steps, table = EvenSteps(trajectories, step_s), trajectories.table
    unfinished = table[UNFINISHED].to_numpy() if UNFINISHED in table.columns else np.zeros(len(table), bool)
    probes = _Probes(steps, unfinished)
    runs, at, spread = steps.runs, probes.at, probes.runs.spread
    velocity = steps.velocity[at]
    heading = velocity / np.maximum(np.abs(velocity), STEERAGE_KN)
    slowness, dip = probes.slowness_and_dip()
    voyage_ends, berthing = probes.nearness_to_ends_and_halts()
    return Motion(
        offsets=probes.runs.offsets,
        ship=spread(keys.of_ships(table)),
        day=spread((steps.time_s[runs.offsets[:-1]] // DAY_S).astype(np.int32)),
        unfinished=spread(unfinished),
        extent_nm=spread(steps.extent_nm),
        cruise_kn=steps.cruise_kn[at],
        time_s=steps.time_s[at],
        lat=steps.lat[at].astype(np.float32),
        lon=steps.lon[at].astype(np.float32),
        doubt_nm=steps.doubt_nm[at].astype(np.float32),
        seen=probes.mean_near(steps.silent, 2) == 0,
        weight=np.minimum(max(tuning.STEPS_PER_PROBE * step_s, interval_s) / steps.unseen_s[at], 1).astype(
            np.float32
        ),
        believed=steps.believed[at],
        east=heading.real.copy(),
        north=heading.imag.copy(),
        speed_kn=probes.mean_near(steps.speed_kn, 1),
        under_way=steps.under_way[at],
        slowness=slowness,
        dip=dip,
        turning=probes.turning(),
        circling=probes.circling(),
        turning_back=probes.turning_back(),
        voyage_ends=voyage_ends,
        berthing=berthing,
        routine=probes.routine(),
    )


class _Probes:
    """Works out, for every third step, what takes the steps around it into account."""

    def __init__(self, steps: EvenSteps, unfinished: np.ndarray) -> None:
        self.steps, self.unfinished, self.scale = steps, unfinished, steps.step_s / MINUTE_S
        self.runs = Runs(ragged.offsets_of(-(-steps.runs.counts // tuning.STEPS_PER_PROBE)))
        self.first = self.runs.spread(steps.runs.offsets[:-1])
        self.last = self.runs.spread(steps.runs.offsets[1:] - 1)
        self.at = self.first + (self.runs.index - self.runs.first) * tuning.STEPS_PER_PROBE
        self.halted = steps.speed_kn < np.maximum(tuning.HALT_SHARE * steps.cruise_kn, STOPPED_KN)

    def mean_near(self, values: np.ndarray, half: int) -> np.ndarray:
        start, end = np.maximum(self.at - half, self.first), np.minimum(self.at + half, self.last)
        return self.steps.runs.sum_between(values, start, end) / (end - start + 1).astype(np.float32)

    def slowness_and_dip(self) -> tuple[np.ndarray, np.ndarray]:
        cruise_kn = self.steps.cruise_kn[self.at]
        floor_kn = tuning.SPEED_SPREAD * cruise_kn + tuning.AGREEMENT_KN  # or a stop would outweigh all else
        pace, held = (np.log(self.mean_near(self.steps.speed_kn, half) + floor_kn) for half in (1, 3))
        dip = self.runs.held_before_and_after(held, self.unfinished) - pace
        return np.log(cruise_kn + floor_kn) - pace, np.maximum(dip, 0)

    def turning(self) -> np.ndarray:
        steps = self.steps
        slower_leg_kn = np.minimum(steps.leg_nm, steps.leg_nm[steps.runs.window(1)[1]]) * (
            3600 / steps.step_s
        )
        pace = np.minimum(slower_leg_kn / np.maximum(steps.cruise_kn, UNDER_WAY_KN), steps.under_way)
        return self.mean_near(steps.turn * pace**2, tuning.TURNING_STEPS)

    def circling(self) -> np.ndarray:
        steps, (before, after) = self.steps, self.steps.runs.window(1)
        steering = ~self.halted & (steps.speed_kn > STEERAGE_KN)
        swing = np.angle(steps.velocity[after] * steps.velocity[before].conj()) * (
            steering[before] & steering[after]
        )
        return np.abs(self.mean_near(swing, tuning.CIRCLING_STEPS)) / 2

    def turning_back(self) -> np.ndarray:
        """Measured by distance and not by time, so that it spans a stop of any length."""
        steps = self.steps
        reach_nm = np.maximum(steps.cruise_kn[self.at], STOPPED_KN) * (tuning.BEND_MIN / 60 * self.scale)
        astern, ahead = steps.runs.reach(steps.leg_nm, self.at, reach_nm)
        legs = (steps.leg_nm, steps.leg.real, steps.leg.imag)
        path_nm, *chord_nm = (steps.runs.sum_between(nm, astern + 1, ahead) for nm in legs)
        return np.clip(path_nm**2 - np.hypot(*chord_nm) ** 2, 0, None) / (path_nm**2 + 1e-6)

    def nearness_to_ends_and_halts(self) -> tuple[np.ndarray, np.ndarray]:
        runs, at = self.steps.runs, self.at
        last_halt = np.maximum.accumulate(np.where(self.halted, runs.index, runs.first))[at]
        next_halt = np.minimum.accumulate(np.where(self.halted, runs.index, runs.last)[::-1])[::-1][at]
        # Miles sailed from the trajectory's start to each of these steps.
        steps = np.array([at, self.last, last_halt, next_halt])
        here, whole, since, until = runs.sum_between(self.steps.leg_nm, self.first, steps) / self.scale
        goes_on = self.runs.spread(self.unfinished)
        to_end = np.where(goes_on, np.inf, whole - here)
        to_halt = np.where(goes_on & ~self.halted[next_halt], np.inf, until - here)
        ends_nm = np.minimum(tuning.ENDS_SHARE * whole + tuning.SAME_TRACK_NM, tuning.ENDS_NM)
        shares = np.minimum(here, to_end) / ends_nm, np.minimum(here - since, to_halt) / tuning.BERTHING_NM
        return np.maximum(1 - shares[0], 0), np.maximum(1 - shares[1], 0)

    def routine(self) -> np.ndarray:
        steps, runs = self.steps, self.steps.runs
        leg = np.cumsum(~self.halted & self.halted[runs.window(1)[0]])
        at = np.flatnonzero(leg[runs.last] - leg[runs.first] >= 2)  # most voyages have too few legs
        cells = geo.Grid(tuning.ROUTINE_CELL_NM * self.scale).cells(steps.lat[at], steps.lon[at])
        order, begins = keys.grouped(keys.mixed(steps.owner[at], cells))
        at, place = at[order], np.cumsum(begins) - 1
        legs = np.bincount(place, begins | (np.diff(leg[at], prepend=0) != 0))[place]
        routine = np.zeros(len(leg), np.float32)
        routine[at] = np.clip((legs - 2) / (tuning.ROUTINE_LEGS - 2), 0, 1)
        return self.mean_near(routine, tuning.TURNING_STEPS)

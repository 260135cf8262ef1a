"""How each ship moves, read at probes a few steps apart, and set against its own passage.

Lengths, here and in the rest of the detector, hold for steps of a minute and grow with the step.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from hashlib import blake2b

import numpy as np
import polars as pl

from trajad_core import geo, ragged
from trajad_core.ais.motion import Resampler
from trajad_core.ais.steps import Steps
from trajad_core.ais.trajectories import Trajectories
from trajad_core.computing import in_threads
from trajad_core.detectors.contract import SHIP_KEY, UNFINISHED
from trajad_core.detectors.fixes import between, durations_s, intervals_s, rounded, thinned
from trajad_core.detectors.habits.runs import Runs, batches_of, grouped, mixed
from trajad_core.units import DAY_S, MINUTE_S, MOVING_KN, STEERAGE_KN, STOPPED_KN, UNDER_WAY_KN

STEPS_PER_PROBE = 3  # a manoeuvre lasts ten minutes or more, and so spans several probes
STEPS_PER_VOYAGE = 500  # on voyages of days, a step of a minute would only add noise and work
MOST_STEPS_PER_REPORT = 10  # bounds the work
BATCH_STEPS = 50_000  # stays near the processor's cache
SHORT, MEDIUM, LONG = 3, 10, 30  # steps to either side of a probe: a turn, a loop, a detour

SPARSE_INTERVAL_S = 150.0  # reports farther apart smooth a track, so denser ones are thinned to match
SILENT_STEPS, SILENT_INTERVALS = 8, 3  # a wait longer than both is a silence, in which nothing counts
SAME_SPEED = 0.15  # speeds that differ by less than this share, and MOVING_KN, are the same
SWINGING_NM = 0.25  # a ship that never gets farther lies at anchor, and its movement is GPS scatter
NEAR_NM = 0.2  # what a ship does farther off says little about what is usual at a place
FASTEST_KN = 200.0  # keeps a corrupt position from overflowing the sums
SHARPEST_TURN = np.radians(150)  # in one step; a sharper one is a report that came out of order

# The columns of `Motion.conduct`. Those from PACE on mean nothing without times.
CONDUCT = (
    *("turning_short", "turning_medium", "circling", "winding_short", "winding_medium", "winding_long"),
    *("pace", "slowness", "dip", "speed_change_short", "speed_change_medium"),
)
PACE, SLOWNESS = CONDUCT.index("pace"), CONDUCT.index("slowness")


@dataclass(frozen=True, eq=False)
class Motion:
    """Trajectory i has the probes `offsets[i]:offsets[i + 1]`. Every other array has an entry per probe."""

    offsets: np.ndarray
    # The same all along a trajectory:
    ship: np.ndarray  # its key
    day: np.ndarray  # of departure
    unfinished: np.ndarray
    interval_s: np.ndarray  # between its reports
    cruise_kn: np.ndarray  # half of its distance is sailed faster, however long it lies still
    cell_nm: np.ndarray  # of the grid that its positions were rounded to, or 0
    coarser: np.ndarray  # log of how much less its reports show than the training traffic's, or 0
    # At the probe:
    time_s: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    astern_nm: np.ndarray  # sailed since the trajectory began
    ahead_nm: np.ndarray  # still to sail
    seen: np.ndarray  # False in and beside a silence
    believed: np.ndarray  # the reported speed fits the positions
    east: np.ndarray  # with `north`, the course: of length 1, shrinking to 0 as the ship stops
    north: np.ndarray
    speed_kn: np.ndarray
    passes: np.ndarray  # how often this voyage comes by here
    over_its_passes: np.ndarray  # log of its speed over that of all those passes
    conduct: np.ndarray  # a column for each of CONDUCT

    def take(self, rows: np.ndarray) -> Motion:
        at, offsets = ragged.gather(self.offsets, rows)
        return Motion(offsets, *(getattr(self, name).take(at, axis=0) for name in _PER_PROBE))

    @classmethod
    def joined(cls, parts: Sequence[Motion]) -> Motion:
        offsets = ragged.offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(offsets, *(np.concatenate([getattr(part, name) for part in parts]) for name in _PER_PROBE))


_PER_PROBE = [field.name for field in fields(Motion)][1:]


@dataclass(frozen=True)
class Resolution:
    """How finely the training traffic was reported. Finer traffic is read as coarsely, or looks restless."""

    step_s: float
    interval_s: float  # between reports
    rounding_deg: float

    @classmethod
    def of(cls, trajectories: Trajectories) -> Resolution:
        """A step is a minute, or longer where voyages are long and their reports far apart."""
        duration_s = np.sort(durations_s(trajectories))
        # Weighted by time, because a few long voyages hold most of the steps.
        typical_s = duration_s[np.searchsorted(np.cumsum(duration_s), duration_s.sum() / 2)]
        shortest_s = duration_s.sum() / (len(trajectories.lat) - len(trajectories)) / MOST_STEPS_PER_REPORT
        interval_s = float(np.median(intervals_s(trajectories)))
        step_s = min(max(typical_s / STEPS_PER_VOYAGE, shortest_s), interval_s)
        rounding_deg = float(np.quantile(trajectories.table["rounding_deg"], 1 / 2, method="lower"))
        return cls(MINUTE_S * max(1.0, float(step_s // MINUTE_S)), interval_s, rounding_deg)

    def __call__(self, trajectories: Trajectories) -> Motion:
        """Their motion, read at this resolution."""

        def read(rows: np.ndarray) -> Motion:
            part = between(trajectories, rows[0], rows[-1] + 1)
            if self.interval_s > SPARSE_INTERVAL_S:
                part = thinned(part, self.interval_s)
            return _at_probes(_EvenSteps(rounded(part, self.rounding_deg), self.step_s), self)

        steps = durations_s(trajectories) / self.step_s + 2
        return Motion.joined(list(in_threads(read, batches_of(np.arange(len(steps)), steps, BATCH_STEPS))))


def longest_wait_s(trajectories: Trajectories, step_s: float) -> np.ndarray:
    """For each trajectory, the longest time between two reports that is no silence."""
    return np.maximum(SILENT_INTERVALS * intervals_s(trajectories), SILENT_STEPS * step_s)


def margin_kn(speed_kn: np.ndarray | float) -> np.ndarray | float:
    """By how much another speed may differ from this one and still be the same."""
    return SAME_SPEED * speed_kn + MOVING_KN


class _EvenSteps:
    """Trajectories at even steps of time, with what their positions and their reported motion agree on.

    Directions are complex numbers: east + 1j * north.
    """

    def __init__(self, trajectories: Trajectories, step_s: float) -> None:
        duration_s = durations_s(trajectories)
        self.runs = runs = Runs(ragged.offsets_of(np.maximum(duration_s // step_s, 1).astype(np.int64) + 1))
        self.table, self.step_s, owner = trajectories.table, step_s, ragged.owners(runs.offsets)
        elapsed_s = np.minimum((runs.index - runs.first) * step_s, runs.spread(duration_s))
        self.time_s = runs.spread(trajectories.time_s[trajectories.offsets[:-1]]) + elapsed_s
        reports = Resampler.at(trajectories.offsets, trajectories.time_s, owner, self.time_s)
        self.lat, self.lon = reports.positions(trajectories.lat, trajectories.lon)
        wait_s = trajectories.time_s[reports.after] - trajectories.time_s[reports.before]
        self.silent = wait_s > runs.spread(longest_wait_s(trajectories, step_s))
        self.interval_s = intervals_s(trajectories)

        before, after = runs.window(1)
        extent_nm = Steps.of(runs.offsets, self.time_s, self.lat, self.lon).extent_nm(runs.offsets)
        self.leg = _complex(*geo.offset_nm(self.lat[before], self.lon[before], self.lat, self.lon))
        self.leg *= runs.spread(extent_nm > SWINGING_NM)
        self.leg_nm = np.abs(self.leg)  # from the step before; nothing for a trajectory's first
        per_hour = 3600 / np.maximum(elapsed_s[after] - elapsed_s[before], 1).astype(np.float32)
        self.velocity = (self.leg + self.leg[after] * (after > runs.index)) * per_hour

        # Where the reported speed is right on average, a change of speed needs both it and the positions.
        # So a late time stamp is no change of speed, and a stuck speed hides no stop.
        made_good_kn = np.minimum(np.abs(self.velocity), FASTEST_KN)
        reported_kn = np.minimum(reports.values(trajectories.sog_kn), FASTEST_KN)
        allowed_kn = margin_kn(runs.mean_around(made_good_kn, MEDIUM))
        self.believed = np.abs(runs.mean_around(reported_kn - made_good_kn, MEDIUM)) < allowed_kn
        second_kn = np.where(self.believed, reported_kn, made_good_kn)
        self.cruise_kn = runs.spread(runs.self_weighted_median(second_kn))
        self.speed_kn = np.clip(
            self.cruise_kn, np.minimum(made_good_kn, second_kn), np.maximum(made_good_kn, second_kn)
        )

        # Likewise a turn, in radians. From leg to leg, as the smoother velocity hides a fast ship's weaving.
        turn = np.abs(np.angle(self.leg[after] * self.leg.conj()))
        turn *= turn < SHARPEST_TURN
        course = np.radians(reports.angles(trajectories.cog_deg))
        heading = _complex(np.sin(course), np.cos(course))
        error = self.velocity - reported_kn * heading
        error_kn = (axis.clip(-FASTEST_KN, FASTEST_KN) for axis in (error.real, error.imag))
        course_fits = np.hypot(*(runs.mean_around(axis, MEDIUM) for axis in error_kn)) < allowed_kn
        reported_turn = runs.sum_around(np.abs(np.angle(heading * heading[before].conj())), 2)
        self.turn = np.where(course_fits, np.minimum(turn, reported_turn), turn)
        # There the reports also give the shape of the track, free of stray or rounded positions.
        self.shape = np.where(course_fits, reported_kn * heading * np.float32(step_s / 3600), self.leg)


def _at_probes(steps: _EvenSteps, trained: Resolution) -> Motion:
    runs, table = steps.runs, steps.table
    probes = Runs(ragged.offsets_of(-(-runs.counts // STEPS_PER_PROBE)))
    at = probes.spread(runs.offsets[:-1]) + (probes.index - probes.first) * STEPS_PER_PROBE
    unfinished = table[UNFINISHED].to_numpy() if UNFINISHED in table.columns else np.zeros(len(table), bool)
    heading = steps.velocity[at] / np.maximum(np.abs(steps.velocity[at]), STEERAGE_KN)
    astern_nm, whole_nm = runs.sum_between(steps.leg_nm, runs.first[at], np.array([at, runs.last[at]]))
    speed_kn = runs.mean_around(steps.speed_kn, 1, at)
    conduct = [*_steering(steps, at), *_pacing(steps, probes, at, speed_kn, unfinished)]
    passes, over_its_passes = (runs.mean_around(each, SHORT, at) for each in _own_passes(steps))
    cell_nm = table["rounding_deg"].to_numpy() * geo.NM_PER_DEGREE
    # A ship goes unseen until its next report, or until it leaves its rounding cell.
    s_per_nm = 3600 / np.maximum(steps.cruise_kn[runs.offsets[:-1]], UNDER_WAY_KN)
    unseen_s = np.maximum(steps.interval_s, cell_nm * s_per_nm)
    trained_s = np.maximum(trained.interval_s, trained.rounding_deg * geo.NM_PER_DEGREE * s_per_nm)
    coarser = np.log(np.clip(unseen_s / np.maximum(trained_s, 2 * steps.step_s), 1, MEDIUM))
    return Motion(
        offsets=probes.offsets,
        ship=probes.spread(_ship_keys(table)),
        day=probes.spread((steps.time_s[runs.offsets[:-1]] // DAY_S).astype(np.int32)),
        unfinished=probes.spread(unfinished),
        interval_s=probes.spread(steps.interval_s.astype(np.float32)),
        cruise_kn=steps.cruise_kn[at],
        cell_nm=probes.spread(cell_nm.astype(np.float32)),
        coarser=probes.spread(coarser.astype(np.float32)),
        time_s=steps.time_s[at],
        lat=steps.lat[at].astype(np.float32),
        lon=steps.lon[at].astype(np.float32),
        astern_nm=astern_nm,
        ahead_nm=whole_nm - astern_nm,
        seen=runs.mean_around(steps.silent, SHORT, at) == 0,
        believed=steps.believed[at],
        east=heading.real.copy(),
        north=heading.imag.copy(),
        speed_kn=speed_kn,
        passes=passes,
        over_its_passes=over_its_passes,
        conduct=np.stack(conduct, axis=1, dtype=np.float32),
    )


def _steering(steps: _EvenSteps, at: np.ndarray) -> list[np.ndarray]:
    """Turning to either side, circling to one side, and winding: the share of the way that gains nothing.

    Their square roots, which spread out the small values that most ships have.
    """
    runs, after = steps.runs, steps.runs.window(1)[1]
    # A turn counts less the slower the ship goes: at rest, its course is GPS scatter.
    slower_leg_kn = np.minimum(steps.leg_nm, steps.leg_nm[after]) * (3600 / steps.step_s)
    way = np.minimum(np.minimum(slower_leg_kn, steps.speed_kn) / np.maximum(steps.cruise_kn, UNDER_WAY_KN), 1)
    turning = [runs.mean_around(steps.turn * way**2, half, at) for half in (SHORT, MEDIUM)]
    steering = steps.speed_kn > STEERAGE_KN
    swing = np.angle(steps.shape[after] * steps.shape.conj()) * (steering & steering[after])
    circling = np.abs(runs.mean_around(swing, MEDIUM, at))
    # Over a distance and not a time, so that it spans a stop of any length.
    step_nm = np.maximum(steps.cruise_kn[at], UNDER_WAY_KN) * (steps.step_s / 3600)
    legs = (np.abs(steps.shape), steps.shape.real, steps.shape.imag)
    astern, ahead = runs.reach(legs[0], at, np.outer([SHORT, MEDIUM, LONG], step_nm))
    path_nm, east_nm, north_nm = (runs.sum_between(nm, astern + 1, ahead) for nm in legs)
    winding = np.maximum(path_nm - np.sqrt(east_nm**2 + north_nm**2), 0) / np.maximum(path_nm, step_nm)
    return [np.sqrt(each) for each in (*turning, circling, *winding)]


def _pacing(
    steps: _EvenSteps, probes: Runs, at: np.ndarray, speed_kn: np.ndarray, unfinished: np.ndarray
) -> list[np.ndarray]:
    """Logs of speed: plain, under its cruising speed, under what it held before and after, and changes."""
    floor_kn = margin_kn(steps.cruise_kn[at])  # or a stop would outweigh all else
    now = np.log(speed_kn + floor_kn)
    held = np.log(steps.runs.mean_around(steps.speed_kn, SHORT, at) + floor_kn)
    dip = np.maximum(probes.held_before_and_after(held, unfinished) - now, 0)
    windows = (probes.window(half // STEPS_PER_PROBE) for half in (SHORT, MEDIUM))
    changes = [np.sqrt(np.abs(now[after] - now[before])) for before, after in windows]
    return [np.log(speed_kn + STOPPED_KN), np.log(steps.cruise_kn[at] + floor_kn) - now, dip, *changes]


def _own_passes(steps: _EvenSteps) -> tuple[np.ndarray, np.ndarray]:
    """A shuttle's other crossings are the best guide to this one, though no other ship makes it."""
    cells = geo.Grid(2 * NEAR_NM * steps.step_s / MINUTE_S).cells(steps.lat, steps.lon)
    order, begins = grouped(mixed(steps.runs.first, cells))
    place, pace = np.empty_like(order), np.log(steps.speed_kn + STOPPED_KN)
    place[order] = np.cumsum(begins) - 1
    firsts = np.flatnonzero(begins)
    passes = np.add.reduceat(begins | (np.diff(order, prepend=0) > SHORT), firsts)
    # By distance, so that one slow pass does not outweigh several fast ones.
    miles = steps.speed_kn + MOVING_KN
    return passes[place], pace - (np.bincount(place, pace * miles) / np.bincount(place, miles))[place]


def _ship_keys(table: pl.DataFrame) -> np.ndarray:
    """A hash of each trajectory's MMSI. Tracks that come from model files of format 1 rely on this one."""
    if SHIP_KEY in table.columns:
        return table[SHIP_KEY].to_numpy()
    size = np.dtype("<i8").itemsize
    digests = (blake2b(str(mmsi).encode(), digest_size=size).digest() for mmsi in table["mmsi"])
    return np.frombuffer(b"".join(digests), "<i8")


def _complex(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.stack([east, north], axis=1, dtype=np.float32).view(np.complex64)[:, 0]

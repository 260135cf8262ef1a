"""Each probe beside its witnesses: the cues that the network weighs, and what is usual in plain units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core import geo
from trajad_core.detectors.habits.motion import LONG, NEAR_NM, PACE, SAME_SPEED, SLOWNESS, Motion
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.witnesses import COURSE_NM, NO_WITNESS, SAME_TRACK_NM, Atlas
from trajad_core.units import STOPPED_KN, UNDER_WAY_KN

# Cues level off here, so that no sea gives the network figures unlike all that it learnt from.
FARTHEST_NM, MOST_PASSES, MOST_SHIPS = 10.0, 8, 300
ENDS_NM, ENDS_SHARE = 2.0, 0.15  # ships berth and anchor within the lesser of these from a voyage's ends
FEWEST_NEAR = 3  # ships make a custom: one or two other odd ones are no traffic
USUAL_SHARE = 0.7  # of the ships keep within the usual band of speed


class Comparison:
    """Arrays about witnesses have a row each, and a column per probe. Miles are over the atlas's scale."""

    def __init__(self, atlas: Atlas, motion: Motion, timed: bool) -> None:
        self.atlas, self.motion, self.runs, self.timed = atlas, motion, Runs(motion.offsets), timed
        self.rows, away_nm = atlas.witnesses(motion)
        # A path through rounded positions lies about a quarter of a cell from the true one.
        self.away_nm = np.maximum(away_nm - motion.cell_nm / (4 * atlas.scale), 0)
        # Nothing counts in a silence, or of a ship that only swings at anchor.
        self.seen = motion.seen & (motion.astern_nm + motion.ahead_nm > 0)
        self.nearest_nm = self.away_nm.min(axis=0)

        east, north = self.theirs("east"), self.theirs("north")
        gap = (east - motion.east) ** 2 + (north - motion.north) ** 2
        self.unlike_nm = np.sqrt(self.away_nm**2 + COURSE_NM**2 * gap)  # distance and course in one
        if timed:  # a ferry is no guide to a tug
            gap += (np.log1p(self.theirs("cruise_kn")) - np.log1p(motion.cruise_kn)) ** 2
        remote_nm = np.sqrt(self.away_nm**2 + COURSE_NM**2 * gap) + SAME_TRACK_NM
        # None counts for more than the third likest, or two ships that stop together excuse each other.
        self.alike = self._weights(
            np.maximum(remote_nm, np.sort(remote_nm.T.copy())[:, FEWEST_NEAR - 1]) ** 2
        )
        # The mean heading of the nearest ships, whichever way they go.
        nearest = self._weights(self.away_nm + SAME_TRACK_NM)
        self.flow_east, self.flow_north = (nearest * east).sum(axis=0), (nearest * north).sum(axis=0)

    def theirs(self, trait: str) -> np.ndarray:
        return self.atlas.learnt[trait].take(self.rows)

    def _weights(self, remoteness: np.ndarray) -> np.ndarray:
        weights = (self.rows != NO_WITNESS) / remoteness
        return weights / (weights.sum(axis=0) + np.finfo(np.float32).tiny)

    def cues(self) -> np.ndarray:
        """What can be odd: a row per probe. Any change to the columns needs new weights."""
        return np.stack([*self._of_conduct(), *self._of_route()], dtype=np.float32).T

    def _of_conduct(self) -> list[np.ndarray]:
        """What it does, and how that differs from what like ships do there."""
        own, theirs = self.motion.conduct.T.copy(), self.atlas.learnt["conduct"].take(self.rows.T, axis=0)
        if not self.timed:
            own[PACE:] = theirs[..., PACE:] = 0
        usual = (self.alike.T.copy()[:, None] @ theirs)[:, 0].T.copy()
        cues = [*np.delete(own, PACE, axis=0), *(own - usual), self.motion.over_its_passes * self.timed]
        under_way = self.motion.speed_kn > UNDER_WAY_KN
        before, after = self.runs.window(1)
        for column in (PACE, SLOWNESS):
            spread = np.sqrt((self.alike * (theirs[..., column].T - usual[column]) ** 2).sum(axis=0))
            excess = own[column] - usual[column]
            # A ship that is faster than the others all the way may only be a fast ship.
            all_the_way = self.runs.spread(self.runs.sum(excess * under_way) / (self.runs.sum(under_way) + 1))
            change = np.sqrt(np.abs(excess[after] - excess[before]))
            cues += [excess / (spread + SAME_SPEED), excess - all_the_way, change]
        return cues

    def _of_route(self) -> list[np.ndarray]:
        """How far off the others passed, and which way they went."""
        motion, runs = self.motion, self.runs
        ranks = [0, FEWEST_NEAR - 1, len(self.rows) // 2]
        away, unlike = (_log_nm(np.sort(nm.T.copy()).T[ranks]) for nm in (self.away_nm, self.unlike_nm))
        # Off the routes between two stretches on them, unlike a ship bound for a quiet berth.
        unfinished = motion.unfinished[runs.offsets[:-1]]
        excursion = unlike[1] + runs.held_before_and_after(-runs.mean_around(unlike[1], 1), unfinished)
        # Against how closely ships follow each other there: lanes are tight, and open water is loose.
        return [*away, *unlike, away[0] - away[2], unlike[0] - unlike[2], excursion, unlike[1] - away[1]]

    def circumstances(self) -> np.ndarray:
        """What means the same on any sea, and explains a cue or makes it less sure: a row per probe."""
        motion, scale = self.motion, self.atlas.scale
        to_end_nm = np.minimum(motion.astern_nm, np.where(motion.unfinished, np.inf, motion.ahead_nm))
        ends_nm = np.minimum(
            ENDS_SHARE * (motion.astern_nm + motion.ahead_nm) + SAME_TRACK_NM, ENDS_NM * scale
        )
        with_flow = self.flow_east * motion.east + self.flow_north * motion.north
        columns = [
            np.minimum(to_end_nm / ends_nm, 1),
            np.minimum(motion.conduct[:, PACE], 2),  # under way or not, and no more
            np.log(np.minimum(motion.passes, MOST_PASSES)),
            np.log(np.clip(motion.interval_s / self.atlas.step_s, 2, LONG)),
            np.minimum(motion.cell_nm / scale, 1),
            motion.coarser,
            *(np.maximum(side * with_flow, 0) ** 2 for side in (-1, 1)),
            np.full(len(ends_nm), np.log(min(len(self.atlas.learnt["ships"]), MOST_SHIPS))),
        ]
        return np.stack(columns, dtype=np.float32).T


def _log_nm(nm: np.ndarray) -> np.ndarray:
    return np.log(np.minimum(nm, FARTHEST_NM) + SAME_TRACK_NM)


@dataclass(frozen=True, eq=False)
class Usual:
    """One entry every few minutes. NaN where few ships pass that very place, and for speeds without times."""

    time_s: np.ndarray
    speed_low_kn: np.ndarray
    speed_high_kn: np.ndarray
    course_deg: np.ndarray

    @classmethod
    def of(cls, here: Comparison, at: np.ndarray) -> Usual:
        rows, learnt, motion = here.rows[:, at], here.atlas.learnt, here.motion
        speed_kn = learnt["speed_kn"][rows]
        # Ships that sail past a berth say nothing about lying at it. Those that sail over the spot do.
        passing_by = (motion.speed_kn[at] < STOPPED_KN) & (speed_kn >= STOPPED_KN)
        near = here.away_nm[:, at] < np.where(passing_by, 2 * SAME_TRACK_NM, NEAR_NM)
        unknown = np.where(near.sum(axis=0) >= FEWEST_NEAR, 0, np.nan)
        rising_kn, each = np.sort(np.where(near, speed_kn, np.inf), axis=0), np.arange(len(at))
        low_kn, high_kn = (
            rising_kn[(share * near.sum(axis=0)).astype(np.intp), each] + (unknown if here.timed else np.nan)
            for share in ((1 - USUAL_SHARE) / 2, (1 + USUAL_SHARE) / 2)
        )
        # In two-way water the usual course is that of the ships going this one's way.
        weights = near * here.alike[:, at] ** 2
        course_deg = geo.course_deg(
            *((learnt[axis][rows] * weights).sum(axis=0) for axis in ("east", "north"))
        )
        return cls(motion.time_s[at], low_kn, high_kn, course_deg + unknown)

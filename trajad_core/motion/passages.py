"""Each ship's passage: the speed and course that it holds, and where it departs from them.

Velocities are complex numbers in knots, north + east·i, so that the angle of one is its course.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN, impossible
from trajad_core.ais.steps import changes
from trajad_core.computing import computed_once
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.ships import OWN_SHARE
from trajad_core.motion.tracks import Tracks
from trajad_core.units import HOUR_S, UNDER_POWER_KN, UNDER_WAY_KN
from trajad_core.yardsticks import AWAY_S

EVERY_S = 300  # a merchant ship needs several times this long for a loop or a stop
HELD_OVER_S = 6 * HOUR_S  # a median over this long outlasts a manoeuvre of three hours
MEDIAN_EVERY_S = 900  # more values would change it little, and it is the dearest step

OWN_SLOT_S = 10 * 60
OWN_SLOTS = 72  # a ship's own speed is taken from this many slots before and after


@dataclass(frozen=True, eq=False)
class Passage:
    fixes: Fixes  # one in five minutes
    number: np.ndarray  # of the passage that each fix belongs to
    heard: np.ndarray  # whether the step to the next fix says what the ship did
    heard_s: np.ndarray  # the time that each fix stands for: none of a silence
    tracked: np.ndarray  # the velocity that the positions show
    reported: np.ndarray  # the velocity that the ship reports, or else the tracked one

    @classmethod
    def of(cls, tracks: Tracks) -> Passage:
        fixes = tracks.fixes.thinned.one_in(EVERY_S)
        heard = tracks.heard_among(fixes) & (fixes.step_kn < MAX_SPEED_KN)
        fix = np.arange(len(fixes))
        before, after = fix - np.roll(heard, 1), fix + heard
        east, north = geo.offset_nm(fixes.lat[before], fixes.lon[before], fixes.lat[after], fixes.lon[after])
        seconds = fixes.time_s[after] - fixes.time_s[before]
        # By the miles sailed and not the miles made good, or a sharp turn would read as a stop.
        heard_nm = np.where(heard, fixes.step_nm, 0)
        knots = (heard_nm + np.roll(heard_nm, 1)) * HOUR_S / np.maximum(seconds, 1)
        tracked = knots * np.exp(1j * np.arctan2(east, north))
        no_course = tracks.traffic.derived("cog")[fixes.row]
        course = np.where(no_course, np.angle(tracked), np.radians(fixes.numbers("cog")))
        reported = fixes.numbers("sog") * np.exp(1j * course)
        reported = np.where(tracks.speeds_derived[fixes.row] | np.isnan(reported), tracked, reported)
        number = np.cumsum(np.roll(fixes.step_s > AWAY_S, 1))
        return cls(fixes, number, heard, seconds / 2, tracked, reported)

    @computed_once
    def clock_s(self) -> np.ndarray:
        """Time that runs only while a ship is heard, and leaps a year from one passage to the next."""
        return _clock_s(self.heard_s, self.number)

    @computed_once
    def passage_kn(self) -> np.ndarray:
        """The higher of the ship's speeds under way before and after each fix."""
        return np.fmax(*np.abs(self.medians))

    @computed_once
    def held(self) -> np.ndarray:
        """The velocity that the ship would have at each fix if it carried on; NaN if it never makes way.

        It is the nearest to the reported one between the speeds and the courses before and after, so that
        a new speed, a waypoint or a long bend is no departure.
        """
        before, after = self.medians
        before, after = np.where(np.isnan(before), after, before), np.where(np.isnan(after), before, after)
        half_turn = np.angle(after * before.conj()) / 2
        midway = np.angle(before) + half_turn
        off_midway = np.angle(self.reported * np.exp(-1j * midway))
        course = midway + np.clip(off_midway, -np.abs(half_turn), np.abs(half_turn))
        knots = np.clip(np.abs(self.reported), *np.sort(np.abs([before, after]), axis=0))
        return knots * np.exp(1j * course)

    @computed_once
    def departure(self) -> np.ndarray:
        """0 on passage, 1 stopped or 60° off course, 2 going back."""
        return np.abs(self._shortfall)

    @property
    def way_lost(self) -> np.ndarray:
        """0 on passage, a half at 60° off course, 1 stopped, 2 going back."""
        return self._shortfall.real

    @computed_once
    def _shortfall(self) -> np.ndarray:
        """What the velocity lacks, as a share of the `held` one.

        Positions and reports must agree: a late time stamp fakes a change of speed in one, a faulty sensor
        in the other.
        """

        def shortfall(velocity: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore", divide="ignore"):
                ratio = velocity / self.held
                return np.nan_to_num(1 - ratio / np.maximum(np.abs(ratio), 1))  # faster interrupts nothing

        tracked, reported = shortfall(self.tracked), shortfall(self.reported)
        return np.where(np.abs(tracked) < np.abs(reported), tracked, reported) * (self.heard_s > 0)

    def total(self, per_second: np.ndarray | float, stretches: Stretches) -> np.ndarray:
        """The sum over the heard time of each stretch, which may be empty."""
        running = np.append(0, np.cumsum(per_second * self.heard_s))
        return running[stretches.last + 1] - running[stretches.first]

    @computed_once
    def medians(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the velocity in the hours under way before each fix, and in those after it."""
        return self._median_under_way(1), self._median_under_way(-1)

    def _median_under_way(self, direction: int) -> np.ndarray:
        """The median velocity in the hours under way before each fix, or with -1 after it."""
        velocity, heard_s, number = (each[::direction] for each in (self.reported, self.heard_s, self.number))
        at = np.flatnonzero((np.abs(velocity) > UNDER_POWER_KN) & (heard_s > 0))
        clock_s = _clock_s(heard_s[at], number[at] * direction).astype(np.int64)
        sampled = changes(self.fixes.time_s[::direction][at] // MEDIAN_EVERY_S) | changes(number[at])
        at, clock_s = at[sampled], clock_s[sampled]
        medians = pl.DataFrame(
            {"north": velocity[at].real, "east": velocity[at].imag, "clock": clock_s}
        ).select(pl.col("north", "east").rolling_median_by("clock", f"{HELD_OVER_S}i"))
        median = np.append(np.nan, medians["north"].to_numpy() + 1j * medians["east"].to_numpy())
        # Through a stop, however long, the last velocity under way stands.
        latest = np.cumsum(np.bincount(at, minlength=len(number)))
        same_passage = np.append(-1, number[at])[latest] == number
        return np.where(same_passage, median[latest], np.nan)[::direction]


def _clock_s(heard_s: np.ndarray, passage: np.ndarray) -> np.ndarray:
    # Whole seconds add up exactly, so no result depends on which other ships are in the arrays.
    return np.cumsum(np.ceil(heard_s)) + passage * (365.0 * 24 * HOUR_S)


def cruising_kn(thinned: Fixes, track: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """The speed at which each of these tracks makes its passage, in the hours round each time."""

    def slots(tracks: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return (tracks.astype(np.int64) << 32) + (seconds // OWN_SLOT_S).astype(np.int64)

    at = np.flatnonzero((thinned.step_kn > UNDER_WAY_KN) & np.isin(thinned.track, track))
    at = at[~impossible(thinned.step_nm[at], thinned.step_s[at])]
    steps = {
        "slot": slots(thinned.track[at], thinned.time_s[at]),
        "nm": thinned.step_nm[at],
        "s": thinned.step_s[at],
    }
    asked = pl.DataFrame({"slot": slots(track, time_s)})
    speeds = pl.DataFrame(steps).group_by("slot").agg(knots=pl.sum("nm") * 3600 / pl.sum("s").clip(EVERY_S))
    speeds = speeds.join(asked.unique(), "slot", "full", coalesce=True).sort("slot")
    around = speeds.rolling("slot", period=f"{2 * OWN_SLOTS}i", offset=f"-{OWN_SLOTS}i")
    own = around.agg(pl.col("knots").quantile(OWN_SHARE, "higher"))
    return asked.join(own, "slot", "left", maintain_order="left")["knots"].fill_null(np.nan).to_numpy()

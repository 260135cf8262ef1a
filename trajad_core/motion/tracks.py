"""What some ships did. Each thing is worked out once, when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes, may_be_rounded, runs, spread
from trajad_core.ais.traffic import Traffic
from trajad_core.computing import computed_once
from trajad_core.motion.encounters import passings_of
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.settings import Thresholds
from trajad_core.motion.ships import particulars_of
from trajad_core.motion.stops import LONGEST_SILENCE_S, Halts, stopped_steps, stops_in
from trajad_core.yardsticks import REPORT_S, WAIT_S

LONG_WAITS = 3  # where reception is patchy, a silence must be this many times the longer waits around it
BURST_S = 20 * 60  # a short burst of engine to hold position does not end a slow spell
BURST_TIMES_SLOW = 2.5


@dataclass(eq=False)
class Tracks:
    traffic: Traffic
    settings: Thresholds

    @computed_once
    def fixes(self) -> Fixes:
        return Fixes.of(self.traffic.reports).unrounded()

    @computed_once
    def rounded(self) -> np.ndarray:
        """By row of the reports: positions rounded to 100 m or more, such as long-range reports (type 27)."""
        reports = self.traffic.reports  # as given: those of the fixes have been smoothed
        lat, lon = reports["lat"].to_numpy(), reports["lon"].to_numpy()
        rounded = may_be_rounded(lat, lon)
        if (rounded[1:] & rounded[:-1]).any():
            rounded &= ~_stops_on_the_grid(reports, rounded, changes(lat) | changes(lon))
        return rounded

    @computed_once
    def precise_fixes(self) -> Fixes:
        precise = ~self.rounded[self.fixes.row]
        return self.fixes if precise.all() else self.fixes.take(np.flatnonzero(precise))

    @computed_once
    def speeds_derived(self) -> np.ndarray:
        """By row of the reports: whether the ship gave no speeds, so that they come from its positions."""
        return self.traffic.derived("sog")

    @computed_once
    def particulars(self) -> pl.DataFrame:
        return particulars_of(self.fixes.thinned, self.heard)

    def is_small(self, fixes: Fixes) -> np.ndarray:
        """Whether each is of a small craft. Those and ships are no precedent for each other."""
        return self.particulars["is_small"].to_numpy()[fixes.ship]

    # False positions

    @computed_once
    def misplaced(self) -> np.ndarray:
        """By row of the reports: those that are not where the ship was."""
        return self.traffic.bad_positions.misplaced

    # Silences

    @computed_once
    def heard(self) -> np.ndarray:
        """The thinned steps that say what the ship did: short enough, and at its true position."""
        return self.heard_among(self.fixes.thinned)

    def heard_among(self, fixes: Fixes) -> np.ndarray:
        return (fixes.step_s <= self.settings.bridge_minutes * 60) & ~self.misplaced[fixes.row]

    @computed_once
    def silent(self) -> np.ndarray:
        """The thinned steps that last far longer than the ship's own wait between reports."""
        thinned, settings = self.fixes.thinned, self.settings
        silent = (thinned.step_s >= settings.gap_minutes * 60) & np.isfinite(thinned.step_s)
        usual_s, long_s = self.fixes.intervals_s(thinned.row[silent])
        silent[silent] = thinned.step_s[silent] >= np.maximum(
            settings.gap_intervals * usual_s, LONG_WAITS * long_s
        )
        # A ship that goes on sending without a position is heard.
        at = np.flatnonzero(silent)
        sent_s = self.traffic.bad_positions.lost_s(
            thinned.mmsi(at), thinned.time_s[at], thinned.time_s[at + 1]
        )
        silent[at] = 2 * sent_s < thinned.step_s[at]
        return silent

    @computed_once
    def contacts(self) -> Stretches:
        """For each thinned fix, the stretch between silences that it lies in."""
        ends = self.silent | np.isinf(self.fixes.thinned.step_s)
        last = np.flatnonzero(ends)
        return Stretches(np.append(0, last[:-1] + 1), last).where(np.cumsum(ends) - ends)

    # Slow spells and stops

    @computed_once
    def knots(self) -> np.ndarray:
        """The speed of each thinned step. A ship on rounded positions hops, so there its own word counts."""
        fixes = self.fixes.thinned
        at = np.flatnonzero(self.rounded[fixes.row] & ~self.speeds_derived[fixes.row] & self.heard)
        if not len(at):
            return fixes.step_kn
        knots, reported = fixes.step_kn.copy(), (fixes.sog[at] + fixes.sog[at + 1]) / 2
        knots[at] = np.where(np.isnan(reported), knots[at], reported)
        return knots

    @computed_once
    def slow(self) -> np.ndarray:
        """The thinned steps that are slow."""
        return self.heard & (self.knots < self.settings.slow_kn)

    def with_bursts(self, slow: np.ndarray) -> Stretches:
        """The runs of these thinned steps, joined across short bursts of engine."""
        thinned, spells = self.fixes.thinned, Stretches.of_steps(slow)
        breaks = spells.breaks()
        break_s = thinned.seconds(breaks)
        idled = breaks.total(thinned.step_nm) * 3600 < BURST_TIMES_SLOW * self.settings.slow_kn * break_s
        return spells.joined((break_s <= BURST_S) & idled)

    @computed_once
    def waits(self) -> Stretches:
        """Each slow spell among the thinned fixes, through any silence in which the ship only drifted."""
        thinned, slow_kn = self.fixes.thinned, self.settings.slow_kn
        spells = self.with_bursts(self.slow)
        breaks = spells.breaks()
        sailed_nm = breaks.total(thinned.step_nm)
        break_s, heard_s = thinned.seconds(breaks), breaks.total(np.where(self.heard, thinned.step_s, 0))
        drifted = (
            (sailed_nm * 3600 < slow_kn * break_s) & (heard_s <= BURST_S) & (break_s <= LONGEST_SILENCE_S)
        )
        spells = spells.joined(drifted)
        # A ship that waits for long steams back upwind now and then, for less time than it drifts.
        lasted_s = thinned.seconds(spells)
        shorter_s = np.minimum(lasted_s[:-1], lasted_s[1:])
        return spells.joined((shorter_s >= WAIT_S) & (thinned.seconds(spells.breaks()) < shorter_s))

    @computed_once
    def stopped(self) -> np.ndarray:
        """The thinned steps in which the ship is heard to be stopped."""
        return self.heard & stopped_steps(self.fixes.thinned, self.knots, self.speeds_derived)

    @computed_once
    def stops(self) -> Stretches:
        """Every stop among the thinned fixes, however short."""
        return stops_in(self.fixes.thinned, self.stopped)

    @computed_once
    def halts(self) -> Halts:
        return Halts.among(self.fixes, self.speeds_derived, self.settings)

    # Other ships

    @computed_once
    def passings(self) -> pl.DataFrame:
        """`passings_of` the ships, by their true positions. It cites the `precise_fixes`."""
        return passings_of(self.precise_fixes, self.heard_among(self.precise_fixes.thinned))

    def marked_reports(self) -> pl.DataFrame:
        """With what only a ship's whole track shows, for those who get some hours of it."""
        return self.fixes.reports.with_columns(rounded=self.rounded, misplaced=self.misplaced)

    def trust_marks(self) -> None:
        """Take the traffic as some hours of `marked_reports`."""
        reports = self.traffic.reports
        self.fixes = Fixes.of(reports)
        self.rounded, self.misplaced = reports["rounded"].to_numpy(), reports["misplaced"].to_numpy()


def _stops_on_the_grid(reports: pl.DataFrame, rounded: np.ndarray, has_moved: np.ndarray) -> np.ndarray:
    """A ship that comes by precise reports, and then repeats one position every few seconds, is there."""
    is_new = changes(reports["mmsi"].to_physical().to_numpy())
    is_quick = ~is_new & (np.diff(reports["time"].dt.epoch("s").to_numpy(), prepend=0) < REPORT_S / 3)
    spots = runs(has_moved | is_new)
    first, second = spots[:-1], np.minimum(spots[:-1] + 1, len(rounded) - 1)
    return spread((np.diff(spots) > 2) & is_quick[first] & ~rounded[first - 1] & is_quick[second], spots)

"""What every rule looks at. Each part is worked out once, when a rule first asks for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN, impossible
from trajad_core.ais.rounding import may_be_rounded
from trajad_core.ais.speeds import MOORED_KN, UNDER_WAY_KN
from trajad_core.ais.traffic import Traffic
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.identities import identities_in
from trajad_core.events.once import computed_once, once
from trajad_core.events.places import halts
from trajad_core.events.places.fairways import Fairways, uses_of
from trajad_core.events.places.landings import BriskStops
from trajad_core.events.places.passings import passings_of
from trajad_core.events.places.paths import Paths, placed, steps_of
from trajad_core.events.places.shore import near_shore
from trajad_core.events.places.stays import Stays, spots_of
from trajad_core.events.record import MERGES, TrafficRecord
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone
from trajad_core.geo import Grid

WILD_WITHIN_S = 10 * 60  # a wild fix later than this after a good one says nothing about where the ship was
SAME_PLACE = Grid(0.25)
BACK_WITHIN_S = 24 * 3600
LONG_WAITS = 3  # where reception is patchy, a silence must be this many times the longer waits around it
LONGEST_PASSING_S = 25 * 60
LONGEST_UNHEARD_NM = 120  # a longer line says little about where the ship went
BURST_S = 20 * 60  # a short burst of engine to hold position does not end a slow spell
BURST_TIMES_SLOW = 2.5


@dataclass(eq=False)
class Scene:
    """Some traffic, and what it shows together with the `record` of other traffic in the same waters.

    A part that is assigned is taken as given. In a scene of a few fixes, it then comes from the whole.
    """

    traffic: Traffic
    settings: EventSettings
    zones: Sequence[Zone] = ()
    record: TrafficRecord | None = None

    # What each ship did

    @computed_once
    def fixes(self) -> Fixes:
        return Fixes.of(self.traffic.reports)

    @computed_once
    def precise_fixes(self) -> Fixes:
        """Without positions rounded to 100 m or more, such as a ship's long-range reports (type 27)."""
        reports = self.traffic.reports  # as given: those of the fixes have been smoothed
        rounded = may_be_rounded(reports["lat"].to_numpy(), reports["lon"].to_numpy())
        return self.fixes.take(np.flatnonzero(~rounded[self.fixes.row]))

    @computed_once
    def speeds_derived(self) -> np.ndarray:
        """By row of the reports: whether the ship gave no speeds, so that they come from its positions."""
        return self.traffic.derived("sog")

    @computed_once
    def jumps(self) -> np.ndarray:
        """The fixes after which the position jumps."""
        fixes = self.fixes
        at = np.flatnonzero(fixes.step_nm >= self.settings.jump_nm)
        return at[impossible(fixes.step_nm[at], fixes.step_s[at])]

    @computed_once
    def before_wild_fixes(self) -> np.ndarray:
        """The last good fix before each wild fix that the import dropped."""
        wild, reports = self.traffic.wild_fixes, self.traffic.reports
        if wild.is_empty():
            return np.zeros(0, np.int64)
        good = reports.select("mmsi", "time", "lat", "lon", heard="time").with_row_index("row")
        good = good.filter(pl.col("mmsi").is_in(wild["mmsi"].unique().implode()))
        good, wild = (
            each.with_columns(cell=SAME_PLACE.cells(each["lat"].to_numpy(), each["lon"].to_numpy()))
            for each in (good, wild)
        )
        # One that lies on the ship's own track has a wrong time, not a wrong position: a receiver's fault.
        on_track = good.select("mmsi", "cell").join(wild, ["mmsi", "cell"], "semi")
        wild = wild.join(on_track, ["mmsi", "cell"], "anti").sort("time")
        before = wild.join_asof(good, on="time", by="mmsi", check_sortedness=False)
        soon = (pl.col("time") - pl.col("heard")).dt.total_seconds() <= WILD_WITHIN_S
        return self.fixes.at_rows(before.filter(soon)["row"].unique().sort().to_numpy())

    @computed_once
    def displaced(self) -> Stretches:
        """The fixes between a jump and the jump back, which are not where the ship was."""
        fixes, at = self.fixes, self.jumps
        leap = fixes.points_nm(at + 1) - fixes.points_nm(at)
        between = Stretches(at[:-1] + 1, at[1:])
        undone = (np.vecdot(leap[:-1], leap[1:]) < 0) & (fixes.seconds(between) <= BACK_WITHIN_S)
        # Away, back, away, back: every second stretch is true.
        place = np.arange(len(undone))
        in_a_row = place - np.maximum.accumulate(np.where(undone, -1, place))
        return between.where(in_a_row % 2 == 1)

    @computed_once
    def heard(self) -> np.ndarray:
        """The thinned steps that say what the ship did: short enough, and at its true position."""
        return self._heard(self.fixes.thinned)

    def _heard(self, thinned: Fixes) -> np.ndarray:
        false = np.isin(thinned.row, self.fixes.row[self.displaced.fixes()[0]], kind="table")
        return (thinned.step_s <= self.settings.bridge_minutes * 60) & ~false

    @computed_once
    def silent(self) -> np.ndarray:
        """The thinned steps that last far longer than the ship's own wait between reports."""
        thinned, settings = self.fixes.thinned, self.settings
        silent = (thinned.step_s >= settings.gap_minutes * 60) & np.isfinite(thinned.step_s)
        usual_s, long_s = self.fixes.intervals_s(thinned.row[silent])
        silent[silent] = thinned.step_s[silent] >= np.maximum(
            settings.gap_intervals * usual_s, LONG_WAITS * long_s
        )
        return silent

    @computed_once
    def slow(self) -> np.ndarray:
        """The thinned steps that are slow."""
        return self.heard & (self.fixes.thinned.step_kn < self.settings.slow_kn)

    @computed_once
    def lingering(self) -> np.ndarray:
        """The thinned steps that are slow where ships have no usual reason to be."""
        thinned = self.fixes.thinned
        moored = thinned.says("status", "Moored") & (thinned.step_kn < 2 * MOORED_KN)
        lingering = self.slow & ~moored
        at = np.flatnonzero(lingering)
        lingering[at] = ~self.sheltered(thinned.lat[at], thinned.lon[at], thinned.step_kn[at] < MOORED_KN)
        return lingering

    def with_bursts(self, slow: np.ndarray) -> Stretches:
        """The runs of these thinned steps, joined across short bursts of engine."""
        thinned, spells = self.fixes.thinned, Stretches.of_steps(slow)
        breaks = spells.breaks()
        break_s = thinned.seconds(breaks)
        idled = breaks.total(thinned.step_nm) * 3600 < BURST_TIMES_SLOW * self.settings.slow_kn * break_s
        return spells.joined((break_s <= BURST_S) & idled)

    @computed_once
    def halts(self) -> Stretches:
        """Every stop among the thinned fixes, however short."""
        return halts.halts_in(self.fixes.thinned, self.heard, self.speeds_derived)

    @computed_once
    def brisk_stops(self) -> BriskStops:
        return BriskStops.among(self.fixes, self.speeds_derived, self.settings)

    @computed_once
    def passings(self) -> pl.DataFrame:
        """`passings_of` the ships, by their true and precise positions. It cites `fixes`."""
        precise = self.precise_fixes
        passings = passings_of(precise, self._heard(precise.thinned))
        return passings.with_columns(
            pl.Series(name, self.fixes.at_rows(precise.row[passings[name]]), pl.Int64)
            for name in ("fix", "other_fix")
        )

    # What all ships show about places

    def learnt(self, name: str) -> pl.DataFrame:
        """One table of the record, with this traffic added where the record does not hold it."""
        return once(self, f"_learnt_{name}", lambda: self._learn(name))

    def _learn(self, name: str) -> pl.DataFrame:
        tables = [self.record.tables[name]] if self.record else []
        if unrecorded := self._unrecorded_days if self._recorded_days else self:
            return MERGES[name](pl.concat([*tables, _SURVEYS[name](unrecorded)]))
        return tables[0]

    def recorded(self) -> TrafficRecord:
        """The record, with this traffic added."""
        days = self._days | (self.record.days if self.record else frozenset())
        return TrafficRecord(days, self._begins_s, {name: self.learnt(name) for name in MERGES})

    @computed_once
    def _days(self) -> frozenset[date]:
        return frozenset(self.traffic.reports["time"].dt.date().unique())

    @computed_once
    def _recorded_days(self) -> frozenset[date]:
        return self._days & self.record.days if self.record else frozenset()

    @computed_once
    def _unrecorded_days(self) -> Scene | None:
        """A scene of the days of this traffic that the record does not hold, if there are any."""
        if self._recorded_days == self._days:
            return None
        reports = self.traffic.reports.filter(~pl.col("time").dt.date().is_in(list(self._recorded_days)))
        return Scene(replace(self.traffic, reports=reports), self.settings)

    @property
    def _begins_s(self) -> float:
        return min(float(self.fixes.thinned.time_s.min()), self.record.begins_s if self.record else np.inf)

    @computed_once
    def passing(self) -> Paths:
        """Where ships have been heard under way."""
        return Paths(self.learnt("passing"))

    @computed_once
    def stays(self) -> Stays:
        return Stays.among(self.learnt("spots"), self.settings, self._begins_s, lambda: self.passing)

    @computed_once
    def fairways(self) -> Fairways:
        return Fairways.among(self.learnt("fairway_uses"))

    def by_shore(self, lat: np.ndarray, lon: np.ndarray, still: np.ndarray | bool = False) -> np.ndarray:
        """Whether each position is near land, and out of the way of passing ships."""
        return self._off_the_fairway(near_shore(lat, lon, self.settings.shore_m, still), lat, lon)

    def at_berth(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return self._off_the_fairway(self.stays.hold(lat, lon, "berth"), lat, lon)

    def sheltered(self, lat: np.ndarray, lon: np.ndarray, still: np.ndarray | bool = False) -> np.ndarray:
        """Whether each position is by the shore, at a berth or in an anchorage."""
        sheltered = self.by_shore(lat, lon, still)
        lat, lon = lat[~sheltered], lon[~sheltered]
        sheltered[~sheltered] = self.at_berth(lat, lon) | self.stays.hold(lat, lon, "anchorage")
        return sheltered

    def _off_the_fairway(self, held: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        if held.any():
            at = np.flatnonzero(held)
            at = at[self.fairways.hold(lat[at], lon[at])]
            held[at] = self.stays.alongside(lat[at], lon[at])
        return held


def _steps_under_way(scene: Scene, marked: np.ndarray) -> pl.DataFrame:
    thinned = scene.fixes.thinned
    return steps_of(
        thinned, np.flatnonzero(marked & (thinned.step_kn > UNDER_WAY_KN) & (thinned.step_kn < MAX_SPEED_KN))
    )


def _passing(scene: Scene) -> pl.DataFrame:
    return _steps_under_way(scene, scene.heard & (scene.fixes.thinned.step_s <= LONGEST_PASSING_S))


def _unheard(scene: Scene) -> pl.DataFrame:
    return _steps_under_way(scene, scene.silent & (scene.fixes.thinned.step_nm <= LONGEST_UNHEARD_NM))


def clearances_of(fixes: Fixes, passings: pl.DataFrame) -> pl.DataFrame:
    return placed(fixes, passings["fix"].to_numpy(), apart_nm=passings["apart_nm"].to_numpy())


# For each table of the record, the rows that a scene's own traffic gives.
_SURVEYS: dict[str, Callable[[Scene], pl.DataFrame]] = {
    "spots": lambda scene: spots_of(scene.fixes.thinned, scene.slow, scene.settings),
    "fairway_uses": lambda scene: uses_of(scene.fixes.thinned, scene.slow, scene.settings.shore_m),
    "halts": lambda scene: halts.table_of(scene.fixes.thinned, scene.halts),
    "landings": lambda scene: scene.brisk_stops.spots(),
    "passing": _passing,
    "unheard": _unheard,
    "clearances": lambda scene: clearances_of(scene.fixes, scene.passings),
    "identities": lambda scene: identities_in(scene.traffic.reports),
}

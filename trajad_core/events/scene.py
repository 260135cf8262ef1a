"""What every rule looks at. Each part is worked out once, when a rule first asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.loading import Traffic
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.places.fairways import Fairways, uses_of
from trajad_core.events.places.shore import near_shore
from trajad_core.events.places.stays import Stays
from trajad_core.events.settings import EventSettings
from trajad_core.events.shared import shared
from trajad_core.events.zones import Zone

STILL_KN = 0.2
STRAY_WITHIN_S = 10 * 60
SAME_PLACE_DEG = 0.005
BACK_WITHIN_S = 24 * 3600


@dataclass(frozen=True, eq=False)
class Scene:
    traffic: Traffic
    settings: EventSettings
    zones: Sequence[Zone]

    def knowing(self, **parts: object) -> Self:
        """Take these parts as given: in a scene of some ships or some fixes, they come from the whole."""
        vars(self).update(parts)
        return self

    @shared
    def fixes(self) -> Fixes:
        return Fixes.of(self.traffic.reports)

    @shared
    def jumps(self) -> np.ndarray:
        """The fixes after which the position jumps."""
        fixes = self.fixes
        at = np.flatnonzero(fixes.step_nm >= self.settings.jump_nm)
        return at[impossible(fixes.step_nm[at], fixes.step_s[at])]

    @shared
    def strays(self) -> np.ndarray:
        """The last good fix before each wild fix that the import dropped."""
        wild, reports = self.traffic.wild_fixes, self.traffic.reports
        if wild.is_empty():
            return np.zeros(0, np.int64)
        good = reports.select("mmsi", "time", "lat", "lon", heard="time").with_row_index("row")
        good = good.filter(pl.col("mmsi").is_in(wild["mmsi"].unique().implode()))
        # One that lies on the ship's own track has a wrong time, not a wrong position: a receiver's fault.
        square = [
            "mmsi",
            *((pl.col(axis) / SAME_PLACE_DEG).round().cast(pl.Int32) for axis in ("lat", "lon")),
        ]
        wild = wild.with_columns(square)
        on_track = good.lazy().select(square).join(wild.lazy(), ["mmsi", "lat", "lon"], "semi").collect()
        wild = wild.join(on_track, ["mmsi", "lat", "lon"], "anti").sort("time")
        before = wild.join_asof(good, on="time", by="mmsi", check_sortedness=False)
        soon = (pl.col("time") - pl.col("heard")).dt.total_seconds() <= STRAY_WITHIN_S
        return self.fixes.at_rows(before.filter(soon)["row"].unique().sort().to_numpy())

    @shared
    def thrown(self) -> Stretches:
        """The fixes between a jump and the jump back, which are not where the ship was."""
        fixes, at = self.fixes, self.jumps
        leap = fixes.points_nm(at + 1) - fixes.points_nm(at)
        between = Stretches(at[:-1] + 1, at[1:])
        undone = (np.vecdot(leap[:-1], leap[1:]) < 0) & (fixes.seconds(between) <= BACK_WITHIN_S)
        # Away, back, away, back: every second stretch is true.
        place = np.arange(len(undone))
        in_a_row = place - np.maximum.accumulate(np.where(undone, -1, place))
        return between.where(in_a_row % 2 == 1)

    @shared
    def heard(self) -> np.ndarray:
        """The thinned steps that say what the ship did: short enough, and at its true position."""
        thinned = self.fixes.thinned
        false = np.isin(thinned.row, self.fixes.row[self.thrown.fixes()[0]], kind="table")
        return (thinned.step_s <= self.settings.bridge_minutes * 60) & ~false

    @shared
    def slow(self) -> np.ndarray:
        """The thinned steps that are slow."""
        return self.heard & (self.fixes.thinned.step_kn < self.settings.slow_kn)

    @shared
    def stays(self) -> Stays:
        return Stays.learn(self.fixes.thinned, self.slow, self.settings)

    @shared
    def fairways(self) -> Fairways:
        return Fairways.among(uses_of(self.fixes.thinned, self.slow, self.settings.shore_m))

    @shared
    def lingering(self) -> np.ndarray:
        """The thinned steps that are slow where ships have no usual reason to be."""
        thinned = self.fixes.thinned
        moored = thinned.says("status", "Moored") & (thinned.step_kn < 2 * STILL_KN)
        lingering = self.slow & ~moored
        at = np.flatnonzero(lingering)
        lingering[at] = ~self.sheltered(thinned.lat[at], thinned.lon[at], thinned.step_kn[at] < STILL_KN)
        return lingering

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

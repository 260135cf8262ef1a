"""The waters that ships are judged in: the shore, the analyst's zones, and places learnt from traffic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import as_times
from trajad_core.computing import computed_once
from trajad_core.geo import points_nm
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.settings import Thresholds
from trajad_core.motion.tracks import Tracks
from trajad_core.waters.berths import KnownStops, Stays
from trajad_core.waters.coverage import Coverage
from trajad_core.waters.paths import Paths
from trajad_core.waters.rarity import GRIDS, WIDE, Confirmed, without_confirmed
from trajad_core.waters.record import TABLES, TrafficRecord
from trajad_core.waters.shore import Fairways, near_shore
from trajad_core.waters.visits import touches
from trajad_core.waters.zones import Zone, far_from
from trajad_core.yardsticks import CUSTOM, QUAYSIDE_NM, SAME_SPOT_NM


@dataclass(frozen=True, eq=False)
class Waters:
    """What it derives from the record is worked out once, so keep one for many searches."""

    settings: Thresholds
    zones: Sequence[Zone] = ()
    record: TrafficRecord | None = None  # what traffic has shown
    confirmed: Confirmed = ()  # anomalies, which are no precedent
    watched: Sequence[tuple[str, str]] = ()  # an MMSI or "IMO 9074729", and why that ship is watched

    def learnt(self, name: str) -> pl.DataFrame:
        """One of the record's tables."""
        return (self.record.tables if self.record else _empty_tables(self.settings))[name]

    def with_rows(self, name: str, learnt: Iterable[pl.DataFrame]) -> Waters:
        """With these added to a table that only the engine can fill. All else that was worked out is kept."""
        known = table = self.learnt(name)
        for rows in learnt:
            table = TABLES[name].merged(pl.concat([table, rows]))
        if table is known or not self.record:
            return self
        waters = replace(self, record=self.record.with_table(name, table))
        vars(waters).update({key: x for key, x in vars(self).items() if key not in ("record", name)})
        return waters

    @computed_once
    def passing(self) -> Paths:
        """Where ships have been heard under way."""
        steps = self.learnt("passing")
        return Paths(steps if steps["on_path"].all() else steps.filter("on_path"))

    @computed_once
    def coverage(self) -> Coverage:
        return Coverage(self.learnt("passing"), self.learnt("extent"), self.learnt("waits"))

    @computed_once
    def stops(self) -> KnownStops:
        return KnownStops(
            without_confirmed(self.learnt("stops"), self.confirmed, *map(pl.col, ("start_s", "end_s")))
        )

    @computed_once
    def landings(self) -> KDTree:
        """Of the points where ships have stopped briskly."""
        return KDTree(self.learnt("landings").to_numpy())

    @computed_once
    def clearances(self) -> KDTree:
        """Of the points where ships have passed each other, in the order of that table."""
        known = self.learnt("clearances")
        return KDTree(points_nm(known["lat"].to_numpy(), known["lon"].to_numpy()), balanced_tree=False)

    @computed_once
    def stays(self) -> Stays:
        """The berths and anchorages."""
        begins_s = self.record.begins_s if self.record else 0
        return Stays.among(self.learnt("spots"), self.settings, begins_s, self.passing)

    @computed_once
    def fairways(self) -> Fairways:
        return Fairways.among(self.learnt("fairway_uses"))

    @computed_once
    def zone_areas(self) -> shapely.STRtree:
        """In the order of the zones."""
        return shapely.STRtree([zone.area for zone in self.zones])

    def zones_of(self, *roles: str) -> list[Zone]:
        return [zone for zone in self.zones if zone.role in roles]

    def zones_at(self, lat: np.ndarray, lon: np.ndarray, *roles: str) -> pl.Series:
        """The name of the first zone that holds each position, or null. Of these roles, or else of any."""
        at, zone = self.zone_areas.query(shapely.points(lon, lat), predicate="intersects")
        wanted = np.array([not roles or each.role in roles for each in self.zones], bool)[zone]
        first = np.full(len(lat), len(self.zones))
        np.minimum.at(first, at[wanted], zone[wanted])
        return pl.Series([*(zone.name for zone in self.zones), None], dtype=pl.String).gather(first)

    def all_zones_at(self, lat: np.ndarray, lon: np.ndarray) -> pl.Series:
        """The names of all zones that hold each position, the gravest first."""
        return self._names(len(lat), *self.zone_areas.query(shapely.points(lon, lat), predicate="intersects"))

    def zones_along(self, fixes: Fixes, stretches: Stretches, *roles: str) -> pl.Series:
        """The same for the zones of these roles that each stretch of track touches. A silence is no track."""
        at, owner = stretches.fixes()
        wanted = np.flatnonzero([zone.role in roles for zone in self.zones])
        if not (len(at) and len(wanted)):
            return self._names(len(stretches.first), at[:0], at[:0])
        apart = replace(fixes.take(at), track=owner)
        found = pl.concat(
            touches(apart, self.zone_areas.geometries[wanted], self.settings.bridge_minutes * 60)
        )
        pairs = np.unique([owner[found["fix"]], wanted[found["zone"]]], axis=1)
        return self._names(len(stretches.first), *pairs)

    def _names(self, count: int, row: np.ndarray, zone: np.ndarray) -> pl.Series:
        """For each of so many rows, the names of the zones that are paired with it."""
        gravity = np.array([each.gravity for each in self.zones], int)
        names: list[list[str]] = [[] for _ in range(count)]
        for each in np.lexsort((zone, gravity[zone])):
            if not self.zones[zone[each]].is_only_drawn:
                names[row[each]].append(self.zones[zone[each]].name)
        return pl.Series(names, dtype=pl.List(pl.String))

    def far_zones(self) -> list[str]:
        """A warning, if zones lie far from all traffic."""
        if not (self.zones and self.record):
            return []
        cells = self.learnt("ship_days").filter(grid=GRIDS.index(WIDE))["cell"].unique()
        return far_from(self.zones, *WIDE.centres(cells.to_numpy()))

    def by_shore(self, lat: np.ndarray, lon: np.ndarray, still: np.ndarray | bool = False) -> np.ndarray:
        """Whether each position is near land, and out of the way of passing ships."""
        return self._off_the_fairway(near_shore(lat, lon, self.settings.shore_m, still), lat, lon)

    def at_landing(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Whether ships have stopped briskly at each position several times, as ferries do."""
        apart_nm = self.landings.query(points_nm(lat, lon), [CUSTOM], distance_upper_bound=QUAYSIDE_NM)[0]
        return np.isfinite(apart_nm[:, 0])

    def in_anchorage(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """A learnt one, or a zone."""
        is_in_a_zone = self.zones_at(lat, lon, "anchorage").is_not_null().to_numpy()
        return is_in_a_zone | self.stays.hold(lat, lon, "anchorage")

    def at_berth(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return self._off_the_fairway(self.stays.hold(lat, lon, "berth"), lat, lon)

    def sheltered(self, lat: np.ndarray, lon: np.ndarray, still: np.ndarray | bool = False) -> np.ndarray:
        """Whether each position is by the shore, at a berth or in an anchorage."""
        sheltered = self.by_shore(lat, lon, still)
        lat, lon = lat[~sheltered], lon[~sheltered]
        sheltered[~sheltered] = self.at_berth(lat, lon) | self.stays.hold(lat, lon, "anchorage")
        return sheltered

    def in_fairway(self, spots: pl.DataFrame) -> np.ndarray:
        """For rows of `mmsi, lat, lon` by the shore: whether other ships sail through there."""
        lat, lon = spots["lat"].to_numpy(), spots["lon"].to_numpy()
        passed, through = self.passing.with_passers(spots, SAME_SPOT_NM)["passed", "through"].to_numpy().T
        # Sparse reports show no fairway cells, and a long stop wipes out its own. The paths show both.
        amid_traffic = (passed >= CUSTOM) & (through == passed)
        return amid_traffic | ~self._off_the_fairway(np.ones(len(spots), bool), lat, lon)

    def _off_the_fairway(self, held: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        if held.any():
            at = np.flatnonzero(held)
            at = at[self.fairways.hold(lat[at], lon[at])]
            held[at] = self.stays.alongside(lat[at], lon[at])
        return held


@cache
def _empty_tables(settings: Thresholds) -> dict[str, pl.DataFrame]:
    """The record of any one report has the columns of every record."""
    report = pl.DataFrame({"mmsi": ["0"], "time": as_times(np.zeros(1)), "lat": 0.0, "lon": 0.0, "track": 0})
    record = TrafficRecord.of(Tracks(Traffic(report.cast({"mmsi": pl.Categorical})), settings))
    return {name: table.clear() for name, table in record.tables.items()}

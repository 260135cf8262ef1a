"""Where ships stop: berths and anchorages, learnt from where several have lain still, and brief calls."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from trajad_core.ais.steps import changes
from trajad_core.computing import computed_once
from trajad_core.geo import METRES_PER_NM, NM_PER_DEGREE, Grid, moved, offset_nm, points_nm, wrap_deg
from trajad_core.motion.fixes import Fixes, Stretches, groups
from trajad_core.motion.settings import Thresholds
from trajad_core.motion.stops import Halts
from trajad_core.motion.tracks import Tracks
from trajad_core.units import DAY_S, HOUR_S, PASSING_KN
from trajad_core.waters.paths import Paths
from trajad_core.waters.shore import near_shore
from trajad_core.yardsticks import BRIEF_S, CONTACT_S, CUSTOM, MOSTLY, SAME_SPOT_NM, WAIT_S

AT_ANCHOR_NM = 110 / METRES_PER_NM  # scatter within an hour: a swing round the anchor, or a poor GPS
ALONGSIDE_NM = 15 / METRES_PER_NM
SPOT_GRID = Grid(0.1)  # a ship's rests in one cell are one spot
BERTH_NM = 0.15
QUAY_NM = 60 / METRES_PER_NM
SHIPS_AT_A_SPOT = 24  # more say nothing new about a place
HOURS_AT_A_SPOT = 48  # that are remembered: more than it takes to show a habit
NEIGHBOURS = 64  # enough spots to meet a dozen distinct ships, and a bound on the work in a crowded port
BRIEF_HOURS = 3
STOPS_AT_A_SPOT = 48  # more say nothing new, and would fill memory over a year
OUTLINES: dict[str, Any] = {
    "kind": pl.String,
    "ships": pl.UInt32,
    "hours": pl.Float64,
    "lat": pl.Float64,
    "lon": pl.Float64,
    "outline": pl.List(pl.List(pl.Float64)),
}


@dataclass(eq=False)
class Stays:
    # One row for each ship and spot in a learnt place: place, kind, lat, lon, reach_nm, …
    spots: pl.DataFrame

    @classmethod
    def among(cls, spots: pl.DataFrame, settings: Thresholds, begins_s: float, passing: Paths) -> Stays:
        """From every ship's spots, in a recording that begins at `begins_s`."""
        spots = _busiest(spots)
        berths = _places(spots.filter("ashore"), BERTH_NM, settings.stay_ships)
        afloat = _places(spots.filter(~pl.col("ashore")), settings.anchorage_nm, settings.stay_ships)
        afloat = _clear_of_fairways(afloat, begins_s, passing)
        spots = pl.concat([berths, afloat.with_columns(pl.col("place") + len(spots))])
        is_berth = pl.col("ashore") | (pl.col("moored").mean().over("place") > 0.5)
        return cls(
            spots.with_columns(
                kind=pl.when(is_berth).then(pl.lit("berth")).otherwise(pl.lit("anchorage")),
                reach_nm=pl.when(is_berth).then(BERTH_NM).otherwise(settings.anchorage_nm / 2),
            )
        )

    def hold(self, lat: np.ndarray, lon: np.ndarray, kind: str | None = None) -> np.ndarray:
        """Whether each position is at a berth or in an anchorage; or only in this kind of place."""
        held, points = np.zeros(len(lat), bool), points_nm(lat, lon)
        for its_kind, tree, reach_nm in self._trees:
            if kind in (None, its_kind):
                held |= np.isfinite(tree.query(points, distance_upper_bound=reach_nm, workers=-1)[0])
        return held

    @computed_once
    def _trees(self) -> list[tuple[str, KDTree, float]]:
        kinds = self.spots.partition_by("kind")
        return [(spots["kind"][0], KDTree(_points(spots)), spots["reach_nm"][0]) for spots in kinds]

    def alongside(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Whether each position is at the very spot of a berth where a ship has lain for long."""
        return np.isfinite(
            self._quays.query(points_nm(lat, lon), distance_upper_bound=QUAY_NM, workers=-1)[0]
        )

    @computed_once
    def _quays(self) -> KDTree:
        return KDTree(_points(self.spots.filter(pl.col("hours") >= BRIEF_HOURS, kind="berth")))

    @computed_once
    def outlines(self) -> pl.DataFrame:
        """One row for each connected area."""
        rows = []
        for spots in self.spots.partition_by("place"):
            lat, lon, reach_nm = spots["lat"].to_numpy(), spots["lon"].to_numpy(), spots["reach_nm"][0]
            centres = np.column_stack(offset_nm(lat[0], lon[0], lat, lon))
            distinct = np.unique(np.rint(centres * 4 / reach_nm), axis=0, return_index=True)[1]
            circles = shapely.buffer(shapely.points(centres[distinct]), reach_nm, quad_segs=5)
            per_nm = np.array([1 / np.cos(np.radians(lat[0])), 1]) / NM_PER_DEGREE
            for area in shapely.get_parts(shapely.union_all(circles)):
                its = spots.filter(shapely.contains_xy(area, centres))
                outline = shapely.get_coordinates(area.exterior) * per_nm + [lon[0], lat[0]]
                middle_lon, middle_lat = outline.mean(axis=0)
                # At least so many: those left out at one spot may be among the ships of another.
                at_one_spot = SHIPS_AT_A_SPOT + more if (more := its["more_ships"].to_numpy().max()) else 0
                hours = (its["hours"] + its["more_hours"]).sum()
                facts = (its["kind"][0], max(its["ship"].n_unique(), at_one_spot), hours)
                rows.append((*facts, middle_lat, float(wrap_deg(middle_lon)), outline.round(5).tolist()))
        return pl.DataFrame(rows, schema=OUTLINES, orient="row")


def spots_of(tracks: Tracks) -> pl.DataFrame:
    """Where each ship has lain still, whatever other ships do: one row for each hour of it.

    `merged_spots` makes that one row for each `mmsi` and `cell`, with `lat`, `lon`, `hours`, whether it is
    `ashore`, the shares of the time declared `moored` and `anchored`, and its `first_s` and `last_s` there.
    """
    rests = _rests(tracks.fixes.thinned, tracks.stopped)
    lat, lon, still = (rests[name].to_numpy() for name in ("lat", "lon", "still"))
    ashore = pl.Series(near_shore(lat, lon, tracks.settings.shore_m, still))
    return rests.with_columns(ashore=ashore, cell=SPOT_GRID.cells(lat, lon)).select(
        *("mmsi", "ashore", "cell", "lat", "lon", "moored", "anchored", "hours"),
        first_s="start_s",
        last_s="end_s",
        start_s=pl.concat_list("start_s"),
        end_s=pl.concat_list("end_s"),
    )


def merged_spots(spots: pl.DataFrame) -> pl.DataFrame:
    hours, spot = pl.col("hours"), ("mmsi", "ashore", "cell")
    merged = spots.group_by(spot).agg(
        (pl.col("lat", "lon", "moored", "anchored") * hours).sum() / hours.sum(),
        hours.sum(),
        pl.min("first_s"),
        pl.max("last_s"),
        pl.col("start_s", "end_s").explode(),
    )
    return merged.with_columns(pl.col("start_s", "end_s").list.sort().list.head(HOURS_AT_A_SPOT)).sort(spot)


def _busiest(spots: pl.DataFrame) -> pl.DataFrame:
    """The ships that lay longest at each spot. The first of them keeps the count of those left out."""
    spot = ["ashore", "cell"]
    spots = spots.with_columns(ship=pl.col("mmsi").rank("dense").cast(pl.Int64))
    ranked = spots.sort(pl.col("hours").round(6), "ship", descending=True)
    ranked = ranked.with_columns(rank=pl.int_range(pl.len()).over(spot))
    first, left_out = pl.col("rank") == 0, pl.col("rank") >= SHIPS_AT_A_SPOT
    counted = ranked.with_columns(
        more_ships=left_out.sum().over(spot) * first,
        more_hours=(left_out * pl.col("hours")).sum().over(spot) * first,
    )
    return counted.filter(~left_out).drop("rank").sort("ship", *spot)


def _points(spots: pl.DataFrame) -> np.ndarray:
    return points_nm(spots["lat"].to_numpy(), spots["lon"].to_numpy())


def _rests(fixes: Fixes, stopped: np.ndarray) -> pl.DataFrame:
    """Cut the stops into hours, and keep those in which the ship stayed in one spot."""
    spells = Stretches.of_steps(stopped)
    spells = spells.joined(fixes.seconds(spells.breaks()) <= BRIEF_S)
    at, spell = Stretches(spells.first, spells.last - 1).fixes()
    hour = (fixes.time_s[at] - fixes.time_s[spells.first][spell]) // HOUR_S
    begins = changes(spell) | changes(hour)
    hours = Stretches(at[begins], at[np.roll(begins, -1)] + 1)
    hours = hours.where(fixes.seconds(hours) >= MOSTLY * HOUR_S)

    at, owner = hours.fixes()
    counts = hours.last - hours.first + 1

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, values, len(counts)) / counts

    lat, lon = fixes.lat[hours.first], fixes.lon[hours.first]
    east, north = offset_nm(lat[owner], lon[owner], fixes.lat[at], fixes.lon[at])
    scatter_nm2 = mean(east**2 + north**2) - mean(east) ** 2 - mean(north) ** 2
    lat, lon = moved(lat, lon, mean(east), mean(north))
    columns = {
        "mmsi": fixes.mmsi(hours.first),
        "start_s": fixes.time_s[hours.first],
        "end_s": fixes.time_s[hours.last],
        "lat": lat,
        "lon": lon,
        "hours": fixes.seconds(hours) / HOUR_S,
        "still": scatter_nm2 < ALONGSIDE_NM**2,
        "moored": mean(fixes.says("status", "Moored")[at]),
        "anchored": mean(fixes.says("status", "At anchor")[at]),
    }
    return pl.DataFrame(columns).filter(scatter_nm2 < AT_ANCHOR_NM**2)


def _places(spots: pl.DataFrame, within_nm: float, least_ships: float) -> pl.DataFrame:
    """The spots that have enough distinct ships round them, or lie beside one that has, numbered by place."""
    if spots.is_empty():
        return spots.with_columns(place=pl.lit(0, pl.Int64), outlying=False)
    points = _points(spots)
    apart_nm, neighbour = KDTree(points).query(points, NEIGHBOURS, distance_upper_bound=2.5 * within_nm)
    ship = np.append(spots["ship"].to_numpy(), -1)[neighbour]

    def ships_within(reach_nm: float) -> np.ndarray:
        ordered = np.sort(np.where(apart_nm <= reach_nm, ship, -1), axis=1)
        return (np.diff(ordered, axis=1, prepend=-1) != 0).sum(axis=1)

    # Large ships anchor far apart, so more of them over a wider circle will also do.
    outlying = ships_within(within_nm) < least_ships
    core = ~outlying | (ships_within(2.5 * within_nm) >= least_ships + 2)
    spot, rank = np.nonzero(core[:, None] & (apart_nm <= 2.5 * within_nm))
    other = neighbour[spot, rank]
    linked = core[other] | (apart_nm[spot, rank] <= within_nm)
    place = groups(len(spots), spot[linked], other[linked])
    return spots.with_columns(place=place, outlying=outlying).filter(
        pl.col("ship").n_unique().over("place") >= least_ships
    )


def _clear_of_fairways(spots: pl.DataFrame, begins_s: float, passing: Paths) -> pl.DataFrame:
    """Without the queues in the way of through traffic, and the ships that lay there on their own."""
    if spots.is_empty():
        return spots
    rare = [each["place"][0] for each in spots.partition_by("place") if _rarely_used(each, begins_s)]
    # Two ships that meet for an hour beside an anchorage would otherwise widen it by themselves.
    spots = spots.with_columns(
        pl.col("outlying") | ((pl.col("hours") < BRIEF_HOURS) & (pl.col("anchored") < 0.5))
    )
    doubtful = spots.with_row_index("spot").filter(pl.col("outlying") | pl.col("place").is_in(rare))
    if doubtful.is_empty():
        return spots
    over = passing.near(doubtful["lat"].to_numpy(), doubtful["lon"].to_numpy(), SAME_SPOT_NM)
    knots = pl.col("knots")
    over = over.filter(knots > PASSING_KN, pl.col("step_nm") / knots * HOUR_S < CONTACT_S).unique(
        ["at", "mmsi"]
    )
    through = doubtful.select("spot", "place")[over["at"]].with_columns(over["mmsi"])
    through = through.join(spots, on=["place", "mmsi"], how="anti")
    in_fairway = np.bincount(through["spot"], minlength=len(spots)) >= CUSTOM
    spots = spots.with_columns(in_fairway=in_fairway)
    queue = pl.col("place").is_in(rare) & (pl.col("in_fairway").mean().over("place") >= 0.5)
    return spots.filter(~queue, ~(pl.col("outlying") & pl.col("in_fairway"))).drop("in_fairway")


def _rarely_used(place: pl.DataFrame, begins_s: float) -> bool:
    """Whether ships stopped here on one or two occasions only, and did not say that they had anchored."""
    start_s, end_s = place["start_s"].explode().to_numpy(), place["end_s"].explode().to_numpy()
    order = np.argsort(start_s)
    start_s, until_s = start_s[order], np.maximum.accumulate(end_s[order])
    empty_s = np.maximum(start_s[1:] - until_s[:-1], 0)
    habitual = 1 + (empty_s > WAIT_S).sum() >= CUSTOM or until_s[-1] - start_s[0] - empty_s.sum() > DAY_S
    there_from_the_start = start_s[0] - begins_s < BRIEF_S
    declared = (place["moored"] + place["anchored"]).to_numpy().mean() > 0.5
    return not (habitual or there_from_the_start or declared)


def few_stops(stops: pl.DataFrame) -> pl.DataFrame:
    """The earliest stops at each spot."""
    stops = stops.unique().sort("start_s", "mmsi", "end_s", "approach_kn")
    number = pl.int_range(pl.len())
    return (
        stops.with_columns(spot=SPOT_GRID.cells(stops["lat"].to_numpy(), stops["lon"].to_numpy()))
        .filter(number.over("spot", "mmsi") < CUSTOM)
        .filter(number.over("spot") < STOPS_AT_A_SPOT)
        .drop("spot")
    )


@dataclass(eq=False)
class KnownStops:
    table: pl.DataFrame  # as from `motion.stops.table_of`

    def near(
        self, lat: np.ndarray, lon: np.ndarray, within_nm: float | np.ndarray, most: int = 256
    ) -> pl.DataFrame:
        """The nearest stops to each position, with its index as `at`, and `apart_nm`."""
        apart_nm, stop = self._tree.query(
            points_nm(lat, lon), most, distance_upper_bound=np.max(within_nm, initial=0)
        )
        at, rank = np.nonzero(apart_nm <= np.reshape(within_nm, (-1, 1)))
        return self.table[stop[at, rank]].with_columns(at=at, apart_nm=apart_nm[at, rank])

    @computed_once
    def _tree(self) -> KDTree:
        return KDTree(_points(self.table))


def landings_of(halts: Halts) -> pl.DataFrame:
    """Where the brisk stops ended, as points in space to the nearest 0.01 nm."""
    points = halts.fixes.points_nm(halts.stops.last[halts.is_brisk])
    return pl.DataFrame(dict(zip("xyz", points.round(2).T, strict=True)))


def few_landings(spots: pl.DataFrame) -> pl.DataFrame:
    """Enough to show a landing, however many years a ferry has called there."""
    return spots.filter(pl.int_range(pl.len()).over("x", "y", "z") < CUSTOM)

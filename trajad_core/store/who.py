"""Who was here? The ships whose paths came near a place between two times.

A ship's path is the straight lines between its reports, so one that crossed between two reports is found.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from shapely.affinity import scale, translate

from trajad_core import geo, ragged
from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.senders import flag_state
from trajad_core.ais.steps import LONGEST_SILENCE_S, changes, codes, ship_and_time
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import SHIP_COLUMNS, UTC_TIME, as_times
from trajad_core.computing import computed_once, in_threads
from trajad_core.errors import TrajadError
from trajad_core.store import ships
from trajad_core.store.change import read_register
from trajad_core.store.hours import by_track
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import ALL_TIME, Period, midnight
from trajad_core.store.pieces import in_order, joined, read_pieces, read_ships
from trajad_core.store.store import Store
from trajad_core.units import in_utc
from trajad_core.yardsticks import CONTACT_S

# A spot or an area, and how near straight steps come to it.

FARTHEST_NM = 1000


class StraightLines(NamedTuple):
    """Straight steps. `to_lon` runs on past 180°, so that each goes the short way."""

    lat: np.ndarray
    lon: np.ndarray
    to_lat: np.ndarray
    to_lon: np.ndarray

    def take(self, at: np.ndarray) -> "StraightLines":
        return StraightLines(*(values[at] for values in self))

    def point(self, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.lat + share * (self.to_lat - self.lat), self.lon + share * (self.to_lon - self.lon)

    def boxes(self) -> tuple[np.ndarray, ...]:
        """West, south, east and north."""
        lons, lats = (self.lon, self.to_lon), (self.lat, self.to_lat)
        return np.minimum(*lons), np.minimum(*lats), np.maximum(*lons), np.maximum(*lats)


@dataclass(frozen=True)
class Surroundings:
    """A point, areas or lines, in longitude and latitude and cut at 180°, and all within a distance of it."""

    shape: shapely.Geometry
    within_nm: float

    def __post_init__(self) -> None:
        if not 0 <= self.within_nm <= FARTHEST_NM:
            raise TrajadError(f"The distance must be from 0 to {FARTHEST_NM:,} nm, not {self.within_nm:g}.")

    @classmethod
    def of_point(cls, lat: float, lon: float, within_nm: float) -> "Surroundings":
        if not (abs(lat) <= 90 and abs(lon) <= 180):
            raise TrajadError(f"{lat:g},{lon:g} is not a position. Give the latitude first, in degrees.")
        if not within_nm > 0:
            raise TrajadError("Give a distance from the point, above 0 nm.")
        return cls(shapely.Point(lon, lat), within_nm)

    def may_meet(
        self, west: np.ndarray, south: np.ndarray, east: np.ndarray, north: np.ndarray
    ) -> np.ndarray:
        """False for boxes that are surely too far away."""
        own_west, own_south, own_east, own_north = self.shape.bounds
        reach_deg = self.within_nm / geo.NM_PER_DEGREE
        poleward = min(max(abs(own_south), abs(own_north)) + reach_deg, 90)
        half_width = (own_east - own_west) / 2 + reach_deg / math.cos(math.radians(poleward))
        apart = np.abs(geo.wrap_deg((west + east - own_west - own_east) / 2))
        beside = apart <= half_width + (east - west) / 2 + 1e-9
        return beside & (north >= own_south - reach_deg) & (south <= own_north + reach_deg)

    def distance_nm(self, lines: StraightLines) -> np.ndarray:
        """How near each line comes. Beyond `within_nm` it may be given as infinite."""
        if isinstance(self.shape, shapely.Point):
            return geo.distance_nm(self.shape.y, self.shape.x, *lines.point(self.nearest_share(lines)))
        nm = np.where(shapely.intersects_xy(self._areas, *self._in_miles(lines.lat, lines.lon).T), 0, np.inf)
        outside = np.flatnonzero(nm)
        drawn = self._drawn(lines.take(outside))
        nm[outside[shapely.STRtree(drawn).query(shapely.get_parts(self._flat), "intersects")[1]]] = 0
        if self.within_nm:
            near = (nm[outside] > 0) & shapely.dwithin(self._flat, drawn, self.within_nm)
            nm[outside[near]] = shapely.length(shapely.shortest_line(self._flat, drawn[near]))
        return nm

    def nearest_share(self, lines: StraightLines) -> np.ndarray:
        """How far along each line it is first at its nearest, from 0 to 1."""
        if isinstance(self.shape, shapely.Point):
            start = np.array(geo.offset_nm(self.shape.y, self.shape.x, lines.lat, lines.lon))
            step = np.array(geo.offset_nm(self.shape.y, self.shape.x, lines.to_lat, lines.to_lon)) - start
            return np.clip(-(start * step).sum(axis=0) / np.maximum((step * step).sum(axis=0), 1e-18), 0, 1)
        drawn, starts = self._drawn(lines), self._in_miles(lines.lat, lines.lon)
        nearest = shapely.get_point(shapely.shortest_line(self._flat, drawn), 1)
        along_nm = shapely.distance(nearest, shapely.points(starts))
        # A chart has hundreds of parts, of which a line enters few.
        parts = shapely.get_parts(self._flat)
        line, part = shapely.STRtree(parts).query(drawn, "intersects")
        inside = shapely.intersection(drawn[line], parts[part])
        np.fmin.at(along_nm, line, shapely.distance(inside, shapely.points(starts[line])))
        return np.minimum(along_nm / np.maximum(shapely.length(drawn), 1e-9), 1)

    @computed_once
    def _miles_per_degree(self) -> np.ndarray:
        """East and north, at the area's middle latitude."""
        _, south, _, north = self.shape.bounds
        return geo.NM_PER_DEGREE * np.array([math.cos(math.radians((south + north) / 2)), 1])

    @computed_once
    def _flat(self) -> shapely.Geometry:
        """The area in miles, with copies a turn of the globe to each side for lines near 180°."""
        turns = shapely.union_all([translate(self.shape, turn) for turn in (-360, 0, 360)])
        shapely.prepare(flat := scale(turns, *self._miles_per_degree, origin=(0, 0)))
        return flat

    @computed_once
    def _areas(self) -> shapely.Geometry:
        """Its polygons alone, for which a test of a point is quick."""
        parts = shapely.get_parts(self._flat)
        shapely.prepare(areas := shapely.MultiPolygon(list(parts[shapely.get_dimensions(parts) == 2])))
        return areas

    def _in_miles(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return np.column_stack([lon, lat]) * self._miles_per_degree

    def _drawn(self, lines: StraightLines) -> np.ndarray:
        start, end = self._in_miles(lines.lat, lines.lon), self._in_miles(lines.to_lat, lines.to_lon)
        drawn = shapely.linestrings(np.stack([start, end], axis=1))
        still = (start == end).all(axis=1)  # a line of no length is not a valid shape
        drawn[still] = shapely.points(start[still])
        return drawn


# The ships that came there.

SILENT_FROM, LONGEST_SILENCE = timedelta(seconds=CONTACT_S), timedelta(seconds=LONGEST_SILENCE_S)
REPORTS_AT_ONCE = 1_000_000  # about 0.3 GB
HOURS_AT_ONCE = 500_000  # rows of the index
NEAREST_FIRST = ("closest_nm", "time", "mmsi")
FOUND = pl.Schema(
    {"mmsi": pl.String(), "closest_nm": pl.Float64(), "time": UTC_TIME, "sog": pl.Float32()}
    | {"lat": pl.Float64(), "lon": pl.Float64(), "silent": pl.Boolean(), "silent_min": pl.Float64()}
    | {name: kind() for name, kind in SHIP_COLUMNS.items() if name != "to_bow"}
)


def who_was_here(
    data: Traffic | Store, place: Surroundings, start: datetime | None = None, end: datetime | None = None
) -> pl.DataFrame:
    """A row per ship, nearest first, with the columns of FOUND and `flag`. Both times are included.

    `time, sog, lat, lon` are those of the closest approach; in an area, of the first moment inside it.
    `silent` says that the ship was not heard then, for `silent_min`, so that all of these are estimates.
    """
    start, end = checked_times(data.manifest.summary if isinstance(data, Store) else data.summary, start, end)
    if isinstance(data, Store):
        found = data.read(lambda manifest: _in_store(data.folder, manifest, place, start, end))
    else:
        found = _approaches(by_track(data.reports), place, start, end)
    flags = pl.Series([flag_state(mmsi) for mmsi in found["mmsi"]], dtype=pl.String)
    rounded = (
        pl.col("closest_nm").round(4),
        pl.col("sog", "silent_min").round(1),
        pl.col("lat", "lon").round(6),
    )
    return found.with_columns(*rounded, flag=flags).sort(NEAREST_FIRST)


def checked_times(
    summary: Summary, start: datetime | None, end: datetime | None
) -> tuple[datetime, datetime]:
    start, end = in_utc(start or ALL_TIME.start), in_utc(end or ALL_TIME.end)
    if end < start:
        raise TrajadError(
            f"The period ends ({end:%Y-%m-%d %H:%M}) before it starts ({start:%Y-%m-%d %H:%M})."
        )
    if not summary.timed:
        raise TrajadError("This data has no times, so it cannot say who was at a place, or when.")
    return start, end


def _in_store(
    folder: Path, manifest: Manifest, place: Surroundings, start: datetime, end: datetime
) -> pl.DataFrame:
    """The index shows the few hours that matter, and only their reports are followed."""
    found = [FOUND.to_frame()]
    hours_per_day = {day: its.count("hours") for day, its in manifest.days.items()}
    for since, until in _spans(hours_per_day, HOURS_AT_ONCE, start, end):
        around = Period(since - LONGEST_SILENCE, until + LONGEST_SILENCE + timedelta(seconds=1))
        hours = read_pieces(folder, manifest.pieces("hours", around), lambda rows: rows.drop("trajectory_id"))
        if hours.is_empty():
            continue
        near = _hours_near(by_track(in_order(hours)), place)
        reports_per_day = dict(near.group_by("day").agg(pl.sum("reports")).iter_rows())
        for first, last in _spans(reports_per_day, REPORTS_AT_ONCE, since, until):
            wanted = near.filter(pl.col("until") >= first, pl.col("since") <= last)
            # No later approach can be nearer than that of a ship that has been on the spot.
            wanted = wanted.filter(
                ~pl.col("mmsi").is_in(pl.concat(found).filter(closest_nm=0)["mmsi"].to_list())
            )
            days = in_threads(partial(_reports_of, folder, manifest), wanted.partition_by("day"))
            if (reports := joined(days)).height:
                found.append(_approaches(reports.sort("track", "time"), place, first, last))
    closest = _closest_of_each(pl.concat(found))
    if closest.is_empty():
        return closest
    known = ships.particulars_at(read_register(folder, manifest), closest.select(pl.min("time")).item())
    return ships.with_blanks_filled(closest.cast({pl.String: pl.Categorical}), known).cast(FOUND)


def _spans(
    rows_per_day: dict[date, int], most_rows: int, start: datetime, end: datetime
) -> Iterator[tuple[datetime, datetime]]:
    """The time asked for, cut at midnights so that memory does not grow with it."""
    first, rows = start, 0
    for day, count in sorted(rows_per_day.items()):
        if start.date() <= day <= end.date():
            if rows and rows + count > most_rows:
                yield first, midnight(day)
                first, rows = midnight(day), 0
            rows += count
    yield first, end


def _hours_near(hours: pl.DataFrame, place: Surroundings) -> pl.DataFrame:
    """Those in which a ship may have come near, and those at either end of a step that may have.

    Hours that follow one another on a track have one `leg`. With the steps to and from it, an hour
    lasts from `since` to `until`.
    """
    following = _following(hours)
    lat, lon, to_lat, to_lon = (
        hours[name].to_numpy() for name in ("end_lat", "end_lon", "start_lat", "start_lon")
    )
    links = StraightLines(lat, lon, to_lat[following], lon + geo.wrap_deg(to_lon[following] - lon))
    is_linked = (following > np.arange(len(hours))) & place.may_meet(*links.boxes())
    is_linked &= (hours["start"].gather(following) - hours["end"] <= LONGEST_SILENCE).to_numpy()
    is_reached = np.roll(is_linked, 1)
    is_near = place.may_meet(*(hours[name].to_numpy() for name in ("west", "south", "east", "north")))
    # An hour across 180° has a box round the whole globe but for the part that matters.
    is_near |= (hours["east"] - hours["west"]).to_numpy() > 180
    at = np.flatnonzero(is_near | is_linked | is_reached)
    return hours["mmsi", "track", "start", "end", "reports"][at].with_columns(
        day=pl.col("start").dt.date(),
        leg=np.cumsum(~is_reached[at]),
        since=pl.min_horizontal("start", hours["end"].gather(at - is_reached[at])),
        until=pl.max_horizontal("end", hours["start"].gather(at + is_linked[at])),
    )


def _reports_of(folder: Path, manifest: Manifest, hours: pl.DataFrame) -> pl.DataFrame:
    """Of some hours of one day, each with its hour's leg as its `track`."""
    columns = pl.selectors.by_name("track", *FOUND, require_all=False)
    pieces = manifest.days[hours["day"][0]].pieces["reports"]
    reports = read_ships(folder, pieces, hours["mmsi"].unique(), lambda rows: rows.select(columns))
    ship = reports["mmsi"].rle_id()
    numbers = reports.select("mmsi", ship=ship).filter(changes(ship.to_numpy()))
    hours = hours.join(numbers, on="mmsi")
    key = ship_and_time(ship.to_numpy(), reports["time"])
    first, last = (ship_and_time(hours["ship"].to_numpy(), hours[end]) for end in ("start", "end"))
    at, offsets = ragged.between(np.searchsorted(key, first), np.searchsorted(key, last, "right") - 1)
    its_hour = hours["track", "leg"][ragged.owners(offsets)]
    # Ships that share an MMSI are heard in the same hours.
    return reports[at].with_columns(track=its_hour["leg"]).filter(reports["track"][at] == its_hour["track"])


def _approaches(reports: pl.DataFrame, place: Surroundings, start: datetime, end: datetime) -> pl.DataFrame:
    """From reports in order of track and time."""
    if reports.is_empty():
        return FOUND.to_frame()
    time_s = reports["time"].dt.epoch("ms").to_numpy() / 1000
    lat, lon = reports["lat"].to_numpy(), reports["lon"].to_numpy()

    # Each report begins a step: to the next, or, where no path is known, of no length.
    following = _following(reports)
    at = np.flatnonzero((time_s[following] >= start.timestamp()) & (time_s <= end.timestamp()))
    to = following[at]
    lines = StraightLines(lat[at], lon[at], lat[to], lon[at] + geo.wrap_deg(lon[to] - lon[at]))
    near = place.may_meet(*lines.boxes())
    at, to, lines = at[near], to[near], lines.take(near)
    step_nm, step_s = geo.distance_nm(*lines), time_s[to] - time_s[at]
    no_path = impossible(step_nm, step_s) | (step_s > LONGEST_SILENCE.total_seconds())
    to, step_s = np.where(no_path, at, to), np.where(no_path, 0, step_s)

    # Only the part of a step between the two times counts.
    from_s, until_s = np.maximum(time_s[at], start.timestamp()), np.minimum(time_s[to], end.timestamp())
    shares = [(moment_s - time_s[at]) / np.where(step_s, step_s, np.inf) for moment_s in (from_s, until_s)]
    lines = StraightLines(*lines.point(shares[0]), *lines.point(shares[1]))
    closest_nm = place.distance_nm(lines)
    steps = pl.DataFrame({"mmsi": reports["mmsi"].gather(at), "closest_nm": closest_nm, "time": from_s})
    there = pl.Series((closest_nm <= place.within_nm) & (from_s <= until_s))
    best = _closest_of_each(steps.with_row_index("step").filter(there))["step"].to_numpy()

    share = place.nearest_share(lines.take(best))
    when_s = from_s[best] + share * (until_s - from_s)[best]
    where = lines.take(best).point(share)
    at, to, step_s = at[best], to[best], step_s[best]
    since_s, before_s = when_s - time_s[at], time_s[to] - when_s
    silent = (step_s > SILENT_FROM.total_seconds()) & (np.minimum(since_s, before_s) > 1)
    nearer = reports[np.where(since_s <= before_s, at, to)]
    sog = reports.get_column(
        "sog", default=pl.repeat(None, len(reports), dtype=pl.Float32, eager=True)
    ).to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        reported_kn = sog[at] + np.where(step_s, since_s / step_s, 0) * (sog[to] - sog[at])
        made_good_kn = np.where(step_s, step_nm[best] / step_s * 3600, np.nan)
    found = nearer.with_columns(
        closest_nm=closest_nm[best],
        time=as_times(np.rint(when_s)),
        sog=pl.Series(np.where(silent | np.isnan(reported_kn), made_good_kn, reported_kn), nan_to_null=True),
        lat=where[0],
        lon=geo.wrap_deg(where[1]),
        silent=silent,
        silent_min=pl.Series(np.where(silent, step_s / 60, np.nan), nan_to_null=True),
    )
    return (
        joined([FOUND.to_frame(), found.cast({pl.Categorical: pl.String})]).select(FOUND.names()).cast(FOUND)
    )


def _closest_of_each(found: pl.DataFrame) -> pl.DataFrame:
    """The earliest, where a ship came equally near more than once."""
    closest = found.filter(pl.col("closest_nm") <= pl.col("closest_nm").min().over("mmsi") + 1e-9)
    return closest.sort("time", maintain_order=True).unique("mmsi", keep="first", maintain_order=True)


def _following(rows: pl.DataFrame) -> np.ndarray:
    """Each row's next on the same track, or the row itself at a track's end."""
    first = changes(codes(rows["mmsi"])) | changes(codes(rows["track"]))
    return np.arange(len(rows)) + ~np.append(first[1:], True)

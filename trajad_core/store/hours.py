"""An index of the reports: one row for each ship, hour and trajectory, with where the ship was.

It is some tens of times smaller than the reports. It says which ships can have been near a spot, and gives
a ship's voyages and stays, without reading any report.
"""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.motion import find_stops
from trajad_core.ais.options import Question
from trajad_core.ais.steps import LONGEST_SILENCE_S, changes, codes, runs
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import Period
from trajad_core.store.pieces import (
    read_pieces,
)
from trajad_core.store.sources import SOURCE, name_of
from trajad_core.words import position_text

HOUR_MS = 3_600_000
# A file is of a data set's waters if this share of its rows lies in or beside a cell with stored traffic.
WATERS_CELL_DEG, LEAST_SHARE_NEAR = 2, 0.01
FASTEST_PASSAGE_KN, LONGEST_PASSAGE_H = 25, 30 * 24


def by_track(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows in order of ship and time, with those of ships that share an MMSI put apart."""
    return rows.sort(pl.col("mmsi").rle_id(), "track", maintain_order=True) if rows["track"].max() else rows


def hours_of(reports: pl.DataFrame) -> pl.DataFrame:
    """From reports in order of ship and time; in order of ship, track and time.

    `start, start_lat, start_lon` and `end, end_lat, end_lon` are the first and the last report, `south,
    north, west, east` the box round all, and `nm` the miles sailed between them.
    """
    reports = by_track(reports.select("mmsi", "track", "trajectory_id", "time", "lat", "lon"))
    first = changes(codes(reports["time"]) // HOUR_MS)
    for name in ("mmsi", "track", "trajectory_id"):
        first |= changes(codes(reports[name]))
    offsets = runs(first)
    starts, lat, lon = offsets[:-1], reports["lat"].to_numpy(), reports["lon"].to_numpy()
    step_nm = geo.steps_nm(lat, lon)
    step_nm[offsets[1:] - 1] = 0
    ends = reports.select(end="time", end_lat="lat", end_lon="lon")[offsets[1:] - 1]
    return (
        reports[starts]
        .rename({"time": "start", "lat": "start_lat", "lon": "start_lon"})
        .with_columns(
            *ends,
            reports=np.diff(offsets).astype(np.uint32),
            nm=np.add.reduceat(step_nm, starts).astype(np.float32),
            south=np.minimum.reduceat(lat, starts),
            north=np.maximum.reduceat(lat, starts),
            west=np.minimum.reduceat(lon, starts),
            east=np.maximum.reduceat(lon, starts),
        )
    )


def refuse_other_waters(folder: Path, manifest: Manifest, rows: pl.DataFrame) -> None:
    """Raises a `Question` about the first file among these rows that lies far from all stored traffic."""

    def cell(lat: str, lon: str, north: int = 0, east: int = 0) -> pl.Expr:
        row, column = (pl.col(name).floordiv(WATERS_CELL_DEG).cast(pl.Int32) for name in (lat, lon))
        return ((row + north) * 360 + (column + east) % (360 // WATERS_CELL_DEG)).alias("cell")

    if rows.is_empty() or (rows := rows.drop_nulls("lat")).is_empty() or not (days := manifest.traffic_days):
        return
    far, own_day = rows.group_by(SOURCE, cell("lat", "lon")).len(), rows["time"][0].date()
    days.sort(key=lambda day: abs(day - own_day))
    for day in days:  # the first nearly always settles it
        stored = read_pieces(
            folder,
            manifest.days[day].pieces["hours"],
            lambda hours: hours.select("end_lat", "end_lon").unique(cell("end_lat", "end_lon")),
        )
        around = [cell("end_lat", "end_lon", north, east) for north in (-1, 0, 1) for east in (-1, 0, 1)]
        near = pl.col("cell").is_in(pl.concat(map(stored.select, around))["cell"].implode())
        far = far.filter((pl.col("len").filter(near).sum() < LEAST_SHARE_NEAR * pl.sum("len")).over(SOURCE))
        if far.is_empty():
            return
    hours = read_pieces(folder, manifest.days[days[0]].pieces["hours"])
    for source in sorted(far[SOURCE].unique()):
        if not _sailed_on(hours, its := rows.filter(pl.col(SOURCE) == source)):
            raise Question(
                f"{name_of(source)} is from other waters: its ships are round {_middle(its, 'lat', 'lon')}, "
                f"and this data set's round {_middle(hours, 'end_lat', 'end_lon')}. It has not been added.",
                "other_waters",
            )


def _sailed_on(hours: pl.DataFrame, rows: pl.DataFrame) -> bool:
    """Whether most ships of the rows are known, and can have sailed there: a fleet is followed anywhere."""
    ships = rows.unique("mmsi")
    known = ships.join(hours.unique("mmsi"), on="mmsi")
    nm = geo.distance_nm(*(known[name].to_numpy() for name in ("lat", "lon", "end_lat", "end_lon")))
    apart_h = (known["time"] - known["end"]).dt.total_hours().abs().to_numpy()
    return 2 * np.sum((nm <= FASTEST_PASSAGE_KN * apart_h) & (apart_h < LONGEST_PASSAGE_H)) > len(ships)


def _middle(rows: pl.DataFrame, lat: str, lon: str) -> str:
    return position_text(*rows.select(lat, lon).sort(lat).row(len(rows) // 2))


# One ship's voyages and stays in a data set, from the index of hours alone.

STAY_WITHIN_NM = 0.5  # across the circle in which a large ship swings at anchor
SHORTEST_STAY_S = 3600


def voyages_in(hours: pl.DataFrame) -> pl.DataFrame:
    """`trajectory_id, start, end, start_lat, start_lon, end_lat, end_lon, nm, reports`"""
    goes_on = ~changes(codes(hours["trajectory_id"]))
    return (
        hours.with_columns(nm=pl.col("nm") + _from_previous_nm(hours) * goes_on)
        .drop_nulls("trajectory_id")
        .group_by(pl.col("trajectory_id").cast(pl.String), maintain_order=True)
        .agg(
            pl.first("start"),
            pl.last("end"),
            pl.first("start_lat", "start_lon"),
            pl.last("end_lat", "end_lon"),
            pl.sum("nm", "reports"),
        )
    )


def stays_in(hours: pl.DataFrame) -> pl.DataFrame:
    """`start, end, lat, lon` of each time that the ship lay in one place outside its voyages."""
    across_nm = geo.distance_nm(*(hours[name].to_numpy() for name in ("south", "west", "north", "east")))
    still = hours["trajectory_id"].is_null().to_numpy() & (across_nm <= STAY_WITHIN_NM)
    silence = hours["start"] - hours["end"].shift()
    away = (silence > timedelta(seconds=LONGEST_SILENCE_S)).fill_null(True).to_numpy()
    begins = away | changes(codes(hours["track"])) | (_from_previous_nm(hours) > STAY_WITHIN_NM)
    # Each hour stands for two fixes: its first and its last.
    time_s = hours.select(pl.col("start", "end").dt.epoch("s")).to_numpy().ravel()
    begins = np.column_stack([begins, np.zeros_like(begins)]).ravel()
    stops = find_stops(np.repeat(still, 2), time_s, begins, SHORTEST_STAY_S)
    first, last = stops.first // 2, stops.last // 2
    middle = hours[(first + last) // 2].select(lat="end_lat", lon="end_lon")
    return pl.DataFrame([hours["start"].gather(first), hours["end"].gather(last), *middle])


def _from_previous_nm(hours: pl.DataFrame) -> np.ndarray:
    lat, lon, to_lat, to_lon = (
        hours[name].to_numpy() for name in ("end_lat", "end_lon", "start_lat", "start_lon")
    )
    return np.append(0, geo.distance_nm(lat[:-1], lon[:-1], to_lat[1:], to_lon[1:]))


# Joining days that were cleaned again to the stored days on either side, so that voyages keep their ids.
#
# The cleaning has also seen the days next to those that are rewritten. So the same reports have two labels
# there, a stored one and a new one, and the labels can be matched. The hours are tables of `hours_of`.

TRACK = ("mmsi", "track")


def stitched(
    reports: pl.DataFrame, stored_hours: pl.DataFrame, rewritten: Period
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, str]]:
    """The reports and hours to rewrite, and the ids that this outdates on later days."""
    hours, outdated = hours_of(reports), {}
    reports = reports.filter(rewritten.holds())
    if stored_hours.height:
        before, after = pl.col("start") < rewritten.start, pl.col("start") >= rewritten.end
        tracks = _stored_tracks(hours.filter(before), stored_hours.filter(before))
        reports, hours = (_with_tracks(table, tracks) for table in (reports, hours))
        ids = _ids_continued(hours.filter(before), stored_hours.filter(before))
        reports, hours = (with_ids(table, ids) for table in (reports, hours))
        outdated = _ids_outdated(hours.filter(after), stored_hours.filter(after))
    return reports, hours.filter(rewritten.holds("start")), outdated


def _stored_tracks(new_before: pl.DataFrame, stored_before: pl.DataFrame) -> dict[tuple[str, int], int]:
    """For ships that share an MMSI: the stored track that each new track continues, where they differ."""
    matched = _last(new_before).join(
        stored_before, on=["mmsi", "end", "end_lat", "end_lon"], suffix="_stored"
    )
    swapped = matched.filter((pl.col("track") != pl.col("track_stored")).any().over("mmsi"))
    numbers: dict[tuple[str, int], int] = {}
    for (mmsi,), pairs in swapped.sort("end").group_by("mmsi"):
        by_stored = dict(pairs.select("track_stored", "track").iter_rows())
        chosen = {new: stored for stored, new in by_stored.items()}
        # Tracks whose numbers are taken get the numbers that were given up.
        chosen |= zip(
            sorted(by_stored.keys() - chosen.keys()), sorted(chosen.keys() - by_stored.keys()), strict=True
        )
        numbers |= {(str(mmsi), new): stored for new, stored in chosen.items()}
    return numbers


def _ids_continued(new_before: pl.DataFrame, stored_before: pl.DataFrame) -> dict[str, str]:
    """New id -> stored id, for voyages that began before the rewritten days."""
    matched = _last(new_before).join(stored_before, on=[*TRACK, "end"], suffix="_stored")
    return _differing(matched, "trajectory_id", "trajectory_id_stored")


def _ids_outdated(new_after: pl.DataFrame, stored_after: pl.DataFrame) -> dict[str, str]:
    """Stored id -> new id, for voyages after the rewritten days whose beginning has moved."""
    first = stored_after.sort("start").unique(TRACK, keep="first")
    matched = first.join(new_after, on=[*TRACK, "start"], suffix="_new")
    return _differing(matched, "trajectory_id", "trajectory_id_new")


def with_ids(table: pl.DataFrame, ids: dict[str, str]) -> pl.DataFrame:
    if not ids:
        return table
    voyages = table["trajectory_id"].rle().struct.unnest()
    renamed = voyages["value"].cast(pl.String).replace(ids).cast(pl.Categorical)
    return table.with_columns(trajectory_id=renamed.gather(table["trajectory_id"].rle_id()))


def _with_tracks(table: pl.DataFrame, numbers: dict[tuple[str, int], int]) -> pl.DataFrame:
    if not numbers:
        return table
    schema = {"mmsi": pl.Categorical(), "track": pl.UInt8(), "stored": pl.UInt8()}
    stored = pl.DataFrame([(*track, number) for track, number in numbers.items()], schema, orient="row")
    both = table.join(stored, on=TRACK, how="left", maintain_order="left")
    return both.with_columns(track=pl.coalesce("stored", "track")).drop("stored")


def _last(hours: pl.DataFrame) -> pl.DataFrame:
    return hours.sort("end").unique(TRACK, keep="last")


def _differing(matched: pl.DataFrame, old: str, new: str) -> dict[str, str]:
    return dict(matched.select(old, new).filter(pl.col(old) != pl.col(new)).iter_rows())

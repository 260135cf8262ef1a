"""Who was here? The ships whose paths came near a place between two times.

A ship's path is the straight lines between its reports, so one that crossed between two reports is found.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.flags import flag_state
from trajad_core.ais.steps import changes
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import SHIP_COLUMNS, UTC_TIME, as_times
from trajad_core.errors import TrajadError
from trajad_core.store import ships
from trajad_core.store.change import read_register
from trajad_core.store.hours import by_track, codes
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import ALL_TIME, Period, in_utc, midnight
from trajad_core.store.pieces import in_order, joined, read_pieces, read_ships
from trajad_core.store.places import StraightLines, Surroundings
from trajad_core.store.store import Store
from trajad_core.waters.visits import LONGEST_SILENCE_S, SILENT_FROM_S

SILENT_FROM, LONGEST_SILENCE = timedelta(seconds=SILENT_FROM_S), timedelta(seconds=LONGEST_SILENCE_S)
REPORTS_AT_ONCE = 1_000_000  # about 0.3 GB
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
        found = _approaches(data.reports, place, start, end)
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
    found = [FOUND.to_frame()]
    for first, last in _spans(manifest, start, end):
        # The reports of whole hours round the span, and beyond those the hours' ends, where silences lead.
        wanted = Period(_hour(first - SILENT_FROM), _hour(last + SILENT_FROM) + timedelta(hours=1))
        hours = _hours_near(folder, manifest, place, wanted)
        if hours.is_empty():
            continue
        reports = read_ships(
            folder,
            manifest.pieces("reports", wanted),
            hours["mmsi"].unique(),
            lambda rows, wanted=wanted: rows.filter(wanted.holds()),  # type: ignore[misc]
        )
        before, after = (
            hours.filter(outside)
            .sort(side)
            .select("mmsi", "track", time=side, lat=f"{side}_lat", lon=f"{side}_lon")
            for side, outside in (
                ("end", pl.col("end") < wanted.start),
                ("start", pl.col("start") >= wanted.end),
            )
        )
        found.append(_approaches(in_order(joined([before, reports, after])), place, first, last))
    closest = _closest_of_each(pl.concat(found))
    if closest.is_empty():
        return closest
    known = ships.particulars_at(read_register(folder, manifest), closest.select(pl.min("time")).item())
    return ships.with_blanks_filled(closest.cast({pl.String: pl.Categorical}), known).cast(FOUND)


def _spans(manifest: Manifest, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The time asked for, cut at midnights so that memory does not grow with it."""
    first, reports = start, 0
    for day, count in manifest.reports_per_day.items():
        if start.date() <= day <= end.date():
            if reports and reports + count > REPORTS_AT_ONCE:
                yield first, midnight(day)
                first, reports = midnight(day), 0
            reports += count
    yield first, end


def _hours_near(folder: Path, manifest: Manifest, place: Surroundings, period: Period) -> pl.DataFrame:
    """The index of the ships that may have come near in this period, and for a silence round it."""
    hours = in_order(read_pieces(folder, manifest.pieces("hours", period.widened(LONGEST_SILENCE))))
    if hours.is_empty():
        return hours
    hours = by_track(hours)
    start, end = hours["start"].dt.epoch("ms").to_numpy(), hours["end"].dt.epoch("ms").to_numpy()
    first_ms, last_ms = period.start.timestamp() * 1000, period.end.timestamp() * 1000
    following = _following(hours)
    lat, lon, to_lat, to_lon = (
        hours[name].to_numpy() for name in ("end_lat", "end_lon", "start_lat", "start_lon")
    )
    links = StraightLines(lat, lon, to_lat[following], lon + geo.wrap_deg(to_lon[following] - lon))
    boxes = (hours[name].to_numpy() for name in ("west", "south", "east", "north"))
    near = (place.may_meet(*boxes) & (end >= first_ms) & (start <= last_ms)) | (
        place.may_meet(*links.boxes()) & (start[following] >= first_ms) & (end <= last_ms)
    )
    # An hour across 180° has a box round the whole globe but for the part that matters.
    near |= (hours["east"] - hours["west"]).to_numpy() > 180
    return hours.filter(pl.col("mmsi").is_in(hours["mmsi"].filter(near).unique().implode()))


def _approaches(reports: pl.DataFrame, place: Surroundings, start: datetime, end: datetime) -> pl.DataFrame:
    """From reports in order of ship and time."""
    if reports.is_empty():
        return FOUND.to_frame()
    reports = by_track(reports)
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


def _hour(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)

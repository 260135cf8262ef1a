"""Trajectories on a map, as lines or as a density picture, and a model's area and diagnostic points."""

import io
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
import polars as pl
import shapely
from PIL import Image

from trajad_core import ragged
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps.layers import (
    Layer,
    css,
    css_dot,
    css_line,
    dot_layer,
    hosted_rows,
    layer,
    line_layer,
    positions,
)
from trajad_core.features.points import Square
from trajad_core.features.views import Space
from trajad_core.map_frame import Frame, mercator_deg
from trajad_core.model.model import Model
from trajad_core.services.findings import overlaps
from trajad_core.services.opened import Data, kept
from trajad_core.store.period import Period
from trajad_core.store.who import LONGEST_SILENCE, SILENT_FROM

MOST_LINES = 600  # more paint slowly without a GPU, and merge into one blob
TRAFFIC_COLOUR = [74, 128, 163]
SILENCE_COLOUR = (214, 116, 62)
SILENT_S = SILENT_FROM.total_seconds()
MOST_REPORTS = 50_000  # in the lines of `report_layers`
DENSITY_PX = 1400
DENSITY_SAMPLES = 3_000_000
SHIP_LABEL = pl.coalesce(pl.format("{} ({})", "name", "mmsi"), "mmsi")
DETAIL = 4000  # a line keeps the bends that are wider than the frame divided by this

PASSED, MISSED = [194, 65, 12], [31, 90, 133]
AREA = (82, 100, 109)


def paths_of(trajectories: Trajectories, frame: Frame, keep: np.ndarray | None = None) -> pl.Series:
    """Each trajectory, or the fixes of it marked in `keep` (two at least), as a flat list lon, lat, lon, …"""
    if not len(trajectories):
        return pl.Series("path", [], pl.List(pl.Float64))
    at = slice(None) if keep is None else keep
    lines = shapely.linestrings(
        frame.unwrap(trajectories.lon[at]), trajectories.lat[at], indices=trajectories.owner[at]
    )
    tolerance_deg = min((frame.north - frame.south) / DETAIL, 0.002) if len(trajectories) > 20 else 0
    points, line = shapely.get_coordinates(
        shapely.simplify(lines, tolerance_deg, preserve_topology=False), return_index=True
    )
    flat = pl.DataFrame({"line": np.repeat(line, 2), "path": points.round(5).ravel()})
    return flat.group_by("line", maintain_order=True).agg("path")["path"]


def stretch_of(trajectories: Trajectories, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
    """Marks the fixes that span each trajectory's stretch from `start_s` to `end_s`."""
    time_s, owner, offsets = trajectories.time_s, trajectories.owner, trajectories.offsets
    first = np.clip(
        np.add.reduceat(time_s <= start_s[owner], offsets[:-1], dtype=int) - 1, 0, np.diff(offsets) - 2
    )
    last = np.maximum(np.add.reduceat(time_s < end_s[owner], offsets[:-1], dtype=int), first + 1)
    place = ragged.places(offsets)
    return (place >= first[owner]) & (place <= last[owner])


def tooltips(trajectories: Trajectories) -> pl.DataFrame:
    """Id, title and subtitle of each trajectory."""
    when = (
        pl.col("start").dt.strftime("%d %b %Y %H:%M UTC") if trajectories.timed else pl.lit(None, pl.String)
    )
    return trajectories.table.select(
        "trajectory_id",
        title=SHIP_LABEL,
        subtitle=pl.concat_str("ship_type", when, separator=", ", ignore_nulls=True),
    )


def during(trajectories: Trajectories, period: Period | None) -> Trajectories:
    """Those under way in a period, cut down to the fixes that span it."""
    if period is None:
        return trajectories
    some = trajectories.take(np.flatnonzero(trajectories.table.select(overlaps(period)).to_series()))
    if not len(some):
        return some
    keep = stretch_of(some, *(np.full(len(some), time.timestamp()) for time in (period.start, period.end)))
    offsets = ragged.offsets_of(np.bincount(some.owner[keep]))
    return replace(some, offsets=offsets, **{name: getattr(some, name)[keep] for name in FIX_ARRAYS})


def traffic_layers(data: Data, opacity: float = 1.0, period: Period | None = None) -> list[Layer]:
    """A data set's traffic in one quiet colour, as a backdrop."""
    if not len(data.trajectories):
        legend = {"Reports": css_dot(TRAFFIC_COLOUR)}
        return [dot_layer("reports", _reports(data), TRAFFIC_COLOUR, 3, pickable=False, legend=legend)]
    if (lines := _lines(data, period)) is None:
        return [density_layer(data, opacity, period)]
    alpha = round(opacity * (70 if len(data.trajectories) > 100 and period is None else 170))
    legend = {"All traffic": css_line(TRAFFIC_COLOUR)}
    return [line_layer("traffic", lines, [*TRAFFIC_COLOUR, alpha], 1.2, legend=legend)]


def report_layers(
    id_: str,
    reports: pl.DataFrame,
    frame: Frame,
    colour: Sequence[int],
    width_px: float,
    label: str,
    silent_s: float = SILENT_S,
) -> list[Layer]:
    """Lines through each ship's reports, which are in order of time. Steps through a silence stand apart."""
    reports = reports.sort("mmsi", "track", maintain_order=True).gather_every(
        1 + len(reports) // MOST_REPORTS
    )
    if len(reports) < 2:
        return []
    same_ship = (pl.col("mmsi") == pl.col("mmsi").shift(-1)) & (pl.col("track") == pl.col("track").shift(-1))
    seconds = pl.col("time").diff().shift(-1).dt.total_seconds()
    away_s = max(LONGEST_SILENCE.total_seconds(), 2 * silent_s)  # then no line joins the two reports
    steps = reports.select(same_ship=same_ship, silent=seconds > silent_s, away=seconds > away_s)
    points = positions(frame, reports).to_numpy()
    # Steps of one kind that follow each other make one line, from the first's start to the last's end.
    lines = (
        steps.with_row_index("step")
        .with_columns(line=pl.struct("same_ship", "silent", "away").rle_id())
        .filter("same_ship", ~pl.col("away"))
        .group_by("line", "silent", maintain_order=True)
        .agg(first=pl.min("step"), last=pl.max("step") + 1)
    )
    paths = [
        {"path": points[first : last + 1].ravel().tolist(), "silent": silent}
        for _, silent, first, last in lines.iter_rows()
    ]
    legend = {label: css_line(colour, round(width_px))}
    legend |= {"Not heard": css_line(SILENCE_COLOUR)} if lines["silent"].any() else {}
    look = (f"@@=silent ? {list(SILENCE_COLOUR)} : {list(colour)}", f"@@=silent ? 1 : {width_px}")
    return [line_layer(id_, HostedFile.json(paths), *look, legend=legend)]


def density_layer(data: Data, opacity: float = 1.0, period: Period | None = None) -> Layer:
    picture, box = _density(data, period)
    shading = {"image": picture.url("density"), "bounds": astuple(box), "opacity": opacity}
    return layer("BitmapLayer", "density", None, **shading, legend={"All traffic": css(TRAFFIC_COLOUR, 0.4)})


@kept(2)
def _lines(data: Data, period: Period | None) -> HostedFile | None:
    """None if there are too many."""
    tracks = during(data.trajectories, period)
    return hosted_rows(paths_of(tracks, data.frame).to_frame()) if len(tracks) <= MOST_LINES else None


@kept()
def _reports(data: Data) -> HostedFile:
    some = data.traffic.reports.gather_every(1 + len(data.traffic.reports) // 20_000)
    return hosted_rows(positions(data.frame, some).to_frame())


@kept(3)
def _density(data: Data, period: Period | None) -> tuple[HostedFile, Frame]:
    """How much track lies in each pixel, on a log scale. Rows are in Mercator, as the map is."""
    box, tracks = data.frame.widened(0.1), during(data.trajectories, period)
    bottom, top = mercator_deg(np.array([box.south, box.north]))
    px_per_deg = DENSITY_PX / max(box.east - box.west, top - bottom)
    width, height = round((box.east - box.west) * px_per_deg), round((top - bottom) * px_per_deg)

    # Spread a fixed number of samples evenly along the legs, so the cost does not grow with the data.
    tracks = tracks.take(np.arange(0, len(tracks), 1 + len(tracks.lat) // 2_000_000))
    x, y = (box.unwrap(tracks.lon) - box.west) * px_per_deg, (top - mercator_deg(tracks.lat)) * px_per_deg
    leg_px = np.hypot(np.diff(x), np.diff(y))
    leg_px[(leg_px > DENSITY_PX / 2) | (np.diff(tracks.owner) != 0)] = 1e-9
    along_px = np.concatenate([[0], np.cumsum(leg_px)])
    at_px = np.arange(0, along_px[-1], max(0.7, along_px[-1] / DENSITY_SAMPLES))
    column, row = (np.floor(np.interp(at_px, along_px, axis)).astype(np.intp) for axis in (x, y))
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    count = np.bincount((row * width + column)[inside], minlength=width * height).reshape(height, width)

    shade = np.log1p(count) / np.log1p(np.quantile(count[count > 0], 0.99) if count.any() else 1)
    picture = Image.new("RGBA", (width, height), (*TRAFFIC_COLOUR, 0))
    picture.putalpha(Image.fromarray((np.minimum(shade, 1) * 230).astype(np.uint8)))
    picture.save(png := io.BytesIO(), "PNG", compress_level=1)
    return HostedFile(png.getvalue(), "image/png"), box


def area_layer(area: Square, frame: Frame) -> Layer:
    lat, lon = area.unscale(np.array([0, 0.5, 1, 1, 0.5, 0, 0]), np.array([0, 0, 0, 1, 1, 1, 0]))
    outline = np.column_stack([np.unwrap(frame.unwrap(lon), period=360), lat]).ravel().tolist()
    return line_layer(
        "area", HostedFile.json([{"path": outline}]), [*AREA, 110], 1, legend={"Model's area": css_line(AREA)}
    )


def diagnostic_rows(space: Space, frame: Frame) -> pl.DataFrame:
    """Each diagnostic point's place and tooltip heading."""
    lat, lon = space.scaling.area.unscale(*space.diagnostic[:, :2].T)
    motion = [""] * len(lat)
    if space.encoding.dims == 4:
        speed_kn = space.diagnostic[:, 2] * space.scaling.top_speed_kn
        course_deg = np.degrees(np.arctan2(*(space.diagnostic[:, 3:] - 0.5).T)) % 360
        motion = [
            f"{speed:.1f} kn, course {course:03.0f}°"
            for speed, course in zip(speed_kn, course_deg, strict=True)
        ]
    titles = [f"Diagnostic point {number + 1}" for number in range(len(lat))]
    return pl.DataFrame(
        {"at": np.column_stack([frame.unwrap(lon), lat]), "title": titles, "subtitle": motion}
    )


def surprise_layer(data: Data, model: Model, detector: str, row: int) -> list[Layer]:
    """The diagnostic points that carry one trajectory's score, if the detector uses any."""
    dots = _surprise(data, model, detector, row)
    legend = {"Unusual to pass": css_dot(PASSED), "Unusual to miss": css_dot(MISSED)}
    return [dot_layer("surprise", dots, legend=legend)] if dots else []


@kept()
def _surprise(data: Data, model: Model, detector: str, row: int) -> HostedFile | None:
    if (surprise := model.surprise(detector, data.trajectories.take([row]))) is None:
        return None
    passed = pl.lit(pl.Series(surprise > 0))
    dots = diagnostic_rows(model.space, data.frame).with_columns(
        radius=pl.Series(9 * np.abs(surprise)),
        colour=pl.when(passed).then(PASSED).otherwise(MISSED),
        detail=pl.when(passed)
        .then(pl.lit("Passed, though similar traffic avoids it"))
        .otherwise(pl.lit("Missed, though similar traffic passes it")),
    )
    return hosted_rows(dots.filter(pl.col("radius") > 0))

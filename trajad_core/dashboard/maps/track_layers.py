"""Trajectories on a map: as lines where there are few, as a density picture where there are many."""

import io
from typing import Any

import numpy as np
import polars as pl
import shapely
from PIL import Image

from trajad_core import ragged
from trajad_core.ais.trajectories import Trajectories
from trajad_core.dashboard.maps.basemap import Layer, layer
from trajad_core.dashboard.maps.served import Served
from trajad_core.map_frame import Frame, mercator_deg
from trajad_core.services.opened import Data, kept

MOST_LINES = 600  # more paint slowly without a GPU, and merge into one blob
TRAFFIC_COLOUR = [74, 128, 163]
DENSITY_PX = 1400
DENSITY_SAMPLES = 3_000_000
DETAIL = 4000  # a line keeps the bends that are wider than the frame divided by this


def paths_of(trajectories: Trajectories, frame: Frame, keep: np.ndarray | None = None) -> pl.Series:
    """Each trajectory, or the fixes of it marked in `keep` (two at least), as a flat list lon, lat, lon, …"""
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
        title=pl.coalesce(pl.format("{} ({})", "name", "mmsi"), "mmsi"),
        subtitle=pl.concat_str("ship_type", when, separator=", ", ignore_nulls=True),
    )


def served_rows(rows: pl.DataFrame) -> Served:
    return Served(rows.write_json().encode())


def line_layer(
    id_: str, lines: Served, colour: Any, width_px: Any, path: str = "path", **props: Any
) -> Layer:
    """Lines from `paths_of`. Colour and width are values or expressions."""
    style = {
        "getColor": colour,
        "getWidth": width_px,
        "updateTriggers": {"getColor": colour, "getWidth": width_px},
    }
    shape = {"getPath": f"@@={path}", "positionFormat": "XY", "widthUnits": "pixels", "jointRounded": True}
    return layer("PathLayer", id_, lines, **style | shape | props)


def traffic_layers(data: Data, opacity: float = 1.0) -> list[Layer]:
    """All of a data set's traffic in one quiet colour, as a backdrop."""
    trajectories = data.trajectories
    if not len(trajectories):
        dots = {"getPosition": "@@=at", "getFillColor": [*TRAFFIC_COLOUR, 200], "radiusMinPixels": 2.5}
        return [layer("ScatterplotLayer", "reports", _reports(data), **dots)]
    if len(trajectories) > MOST_LINES:
        return [density_layer(data, opacity)]
    alpha = round(opacity * (70 if len(trajectories) > 100 else 170))
    return [line_layer("traffic", _lines(data), [*TRAFFIC_COLOUR, alpha], 1.2)]


def density_layer(data: Data, opacity: float = 1.0) -> Layer:
    picture, box = density_of(data)
    bounds = [box.west, box.south, box.east, box.north]
    return layer("BitmapLayer", "density", image=picture.url("density"), bounds=bounds, opacity=opacity)


@kept()
def _lines(data: Data) -> Served:
    return served_rows(paths_of(data.trajectories, data.frame).to_frame())


@kept()
def _reports(data: Data) -> Served:
    some = data.traffic.reports.gather_every(1 + len(data.traffic.reports) // 20_000)
    at = np.column_stack([data.frame.unwrap(some["lon"].to_numpy()), some["lat"]])
    return served_rows(pl.DataFrame({"at": at.round(5)}))


@kept()
def density_of(data: Data) -> tuple[Served, Frame]:
    """How much track lies in each pixel, on a log scale. Rows are in Mercator, as the map is."""
    box, tracks = data.frame.widened(0.1), data.trajectories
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
    return Served(png.getvalue(), "image/png"), box

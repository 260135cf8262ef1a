"""The model's area and its diagnostic points on a map."""

import numpy as np
import polars as pl

from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps.layers import Layer, css_dot, css_line, dot_layer, hosted_rows, line_layer
from trajad_core.features.points import Square
from trajad_core.features.views import Space
from trajad_core.map_frame import Frame
from trajad_core.model.model import Model
from trajad_core.services.opened import Data, kept

PASSED, MISSED = [194, 65, 12], [31, 90, 133]
AREA = (82, 100, 109)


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

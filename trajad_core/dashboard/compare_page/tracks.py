"""A small map that picks out some trajectories from the traffic."""

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import Trajectories
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.layers import css_line, hosted_rows, layer, line_layer
from trajad_core.dashboard.maps.track_layers import density_layer, paths_of, tooltips
from trajad_core.services.opened import Data

MOST_DRAWN = 60  # more hide each other
ORANGE, PURPLE, GREEN, BLACK = (217, 95, 2), (94, 60, 153), (0, 135, 100), (22, 38, 46)
Colour = tuple[int, int, int]


def show_tracks(
    data: Data, tracks: Trajectories, groups: dict[str, tuple[Colour, np.ndarray]], key: str
) -> None:
    """`groups` maps a legend label to a colour and rows of `tracks`, the most telling first."""
    layers, note = [density_layer(data, 0.25)], ""
    for number, (label, (colour, rows)) in enumerate(groups.items()):
        if len(rows) > MOST_DRAWN:
            note = f"The {MOST_DRAWN} oddest of each kind are drawn."
        if len(rows):
            some = tracks.take(rows[:MOST_DRAWN])
            path = paths_of(some, data.frame)
            lines = hosted_rows(tooltips(some).with_columns(path, at=path.list.tail(2), detail=pl.lit(label)))
            # A ship at anchor is too small to see as a line, so each track ends in a dot.
            dots = {"getPosition": "@@=at", "getFillColor": colour, "radiusMinPixels": 3.5, "pickable": True}
            layers.append(line_layer(f"{key}_lines{number}", lines, [*colour, 200], 1.6, pickable=True))
            layers.append(layer("ScatterplotLayer", f"{key}_ends{number}", lines, **dots))
    legend = {f"{label} ({len(rows):,})": css_line(colour, 2) for label, (colour, rows) in groups.items()}
    roomy = data.frame.widened(0.05)  # clear of the legend
    show_map(data.frame, layers, key, 500, look_at=roomy, legend=legend, note=note)

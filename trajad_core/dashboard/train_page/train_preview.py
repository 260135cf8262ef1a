"""The diagnostic points, and one trajectory's representation, on the map: the paper's figures 5 and 6."""

from dataclasses import replace

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.diagnostic_layers import area_layer, diagnostic_rows
from trajad_core.dashboard.maps.layers import INK, css_line, dot_layer, hosted_rows, line_layer
from trajad_core.dashboard.maps.track_layers import paths_of, traffic_layers
from trajad_core.errors import TrajadError
from trajad_core.features.choices import REPRESENTATIONS, Encoding
from trajad_core.features.points import Scaling
from trajad_core.features.views import Features, Space
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data, kept
from trajad_core.words import ship_label

ABSENT, PRESENT = np.array([150, 160, 168]), np.array([194, 65, 12])
MOST_LISTED = 2000


@kept()
def scaling_of(data: Data) -> Scaling:
    return Scaling.fit(data.trajectories)


@kept(2)
def _space(data: Data, dpd: str, k: int, dims: int, seed: int) -> Space:
    return Space.fit(data.trajectories, Encoding(dpd, k=k, dims=dims), seed)


def show_preview(data: Data, encoding: Encoding, seed: int) -> None:
    row = _choose_trajectory(data)
    track = data.trajectories.take([row])
    area = scaling_of(data).area
    line = line_layer("shown", hosted_rows(paths_of(track, data.frame).to_frame()), INK, 2.5)
    layers = [*traffic_layers(data, 0.4), area_layer(area, data.frame), line]
    legend, note = {"The trajectory": css_line(INK, 3)}, ""
    try:
        encoding.check()
        with st.spinner("Placing the diagnostic points"):
            space = replace(_space(data, encoding.dpd, encoding.k, encoding.dims, seed), encoding=encoding)
    except TrajadError as error:
        note = f"No diagnostic points to show. {error}"
    else:
        values, name = Features(track, space).vectors[0], REPRESENTATIONS[encoding.representation][0]
        presence = (values - values.min()) / max(np.ptp(values), 1e-30)
        ends = [values.min(), values.max()]
        if encoding.representation == "dist":  # nearer is more present
            presence, ends = 1 - presence, ends[::-1]
        dots = diagnostic_rows(space, data.frame).with_columns(
            colour=(ABSENT + presence[:, None] * (PRESENT - ABSENT)).astype(int),
            radius=3 + 5 * presence,
            detail=pl.Series([f"{name} = {value:.3g}" for value in values]),
        )
        layers.append(dot_layer("diagnostic", hosted_rows(dots.sort("radius"))))
        gradient = f"linear-gradient(to right, rgb{tuple(ABSENT.tolist())}, rgb{tuple(PRESENT.tolist())})"
        legend[f"{name} from {ends[0]:.2g} to {ends[1]:.2g} at {len(values)} diagnostic points"] = gradient
    square = Frame.around(*area.unscale(np.array([0, 0.5, 1]), np.array([0, 0.5, 1])))
    height = "max(420px, 100vh - 170px)"
    show_map(data.frame, layers, "preview", height, look_at=square, legend=legend, note=note)


@kept()
def _farthest_ranging(data: Data) -> list[int]:
    """They show a representation best."""
    tracks = data.trajectories
    north, east = (
        np.maximum.reduceat(degrees, tracks.offsets[:-1]) - np.minimum.reduceat(degrees, tracks.offsets[:-1])
        for degrees in (tracks.lat, data.frame.unwrap(tracks.lon))
    )
    return np.argsort(-np.hypot(north, east), kind="stable")[:MOST_LISTED].tolist()


def _choose_trajectory(data: Data) -> int:
    tracks, selected = data.trajectories, state.selected_row(data)
    rows = list(dict.fromkeys(([] if selected is None else [selected]) + _farthest_ranging(data)))
    labels = {
        row: ship_label(name, mmsi) + (f", {start:%d %b %Y %H:%M}" if tracks.timed else f", line {row + 1}")
        for row, (name, mmsi, start) in zip(
            rows, tracks.table[rows].select("name", "mmsi", "start").rows(), strict=True
        )
    }
    help_ = "The dots show the vector that the paper's detectors would see for this trajectory."
    return st.selectbox(
        "Preview a trajectory's representation", rows, format_func=labels.__getitem__, help=help_
    )

"""The Train page's controls, and their preview on the map: the paper's figures 5 and 6."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.layers import INK, css_line, dot_layer, hosted_rows, line_layer
from trajad_core.dashboard.maps.track_layers import area_layer, diagnostic_rows, paths_of, traffic_layers
from trajad_core.dashboard.state import Scored
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.errors import TrajadError
from trajad_core.features import choices
from trajad_core.features.choices import DPDS, PAPER_BEST, REPRESENTATIONS, Encoding
from trajad_core.features.points import Scaling
from trajad_core.features.representations import grid
from trajad_core.features.views import Features, Space
from trajad_core.map_frame import Frame
from trajad_core.model.settings import DEFAULT_DETECTORS, MOST_DEPTH, MOST_RANDOM, Settings
from trajad_core.services.opened import Data, kept
from trajad_core.words import ship_label

DETECTOR_HELP = "Choose one or several. Several are also combined into an ensemble.\n\n" + "\n".join(
    f"- **{entry.title}**: {entry.help}" for entry in DETECTORS.values()
)

ABSENT, PRESENT = np.array([150, 160, 168]), np.array([194, 65, 12])
MOST_LISTED = 2000


def start_from(scored: Scored | None) -> None:
    """Fill the controls from the open model, each time one with settings of its own is opened."""
    model_id, settings = (scored.model_id, scored.run.model.settings) if scored else (None, Settings())
    # The default model arrives by itself, and must not undo what is being typed.
    is_new = settings != Settings() and model_id != st.session_state.get("train_filled_from")
    if is_new or "train_form" not in st.session_state:
        detectors = {"detectors": list(settings.detectors)}
        st.session_state["train_form"] = asdict(settings) | asdict(settings.encoding) | detectors
    st.session_state["train_filled_from"] = model_id


def _form() -> dict[str, Any]:
    return st.session_state["train_form"]


def _field(name: str, then: Callable[[], None] = lambda: None) -> dict[str, Any]:
    def save(value: Any) -> None:
        _form()[name] = value
        then()

    return actions.on_edit(f"train_{name}", _form()[name], save)


def _number(place: DeltaGenerator, name: str, label: str, low: float, high: float, **options: Any) -> Any:
    return place.number_input(label, low, high, _form()[name], **options, **_field(name))


def choose_detectors() -> tuple[str, ...]:
    chosen = st.pills(
        "Detectors",
        DETECTORS,
        format_func=lambda name: DETECTORS[name].title,
        selection_mode="multi",
        default=_form()["detectors"],
        wrap=True,
        label_visibility="collapsed",
        **_field("detectors"),
    )
    if chosen:
        st.caption("  \n".join(f"**{DETECTORS[name].title}.** {DETECTORS[name].help}" for name in chosen))
    return tuple(name for name in DETECTORS if name in chosen)


def choose_encoding(detectors: tuple[str, ...], side_nm: float) -> Encoding:
    now = Encoding(**{name: _form()[name] for name in asdict(Encoding())})
    # A preset that showed as chosen beside detectors that ignore it could not be chosen to any effect.
    is_used = Settings(detectors).reads("vectors")
    preset = now if is_used and now in PAPER_BEST else None
    st.selectbox(
        "The paper's best settings",
        PAPER_BEST,
        PAPER_BEST.index(preset) if preset else None,
        format_func=lambda preset: preset.title,
        placeholder="Your own setting" if is_used else "Choose one to train the paper's way",
        **actions.on_edit("train_preset", preset, _use_preset),
        help="The five settings that won the paper's comparison. Choosing one fills the controls below.",
    )
    left, right = st.columns(2)
    with left:
        dpd = _choice(
            "Diagnostic points (DPD)",
            DPDS,
            "dpd",
            "Where the points lie that each trajectory is measured at.",
        )
    with right:
        representation = _choice(
            "Representation", REPRESENTATIONS, "representation", "What is measured at each point."
        )
    left.caption(DPDS[dpd][1])
    right.caption(REPRESENTATIONS[representation][1])
    first, second, third = st.columns(3)
    k = _number(
        first,
        "k",
        "K",
        *(choices.MIN_K, choices.MAX_K),
        step=25,
        help="The number of diagnostic points. More see finer detail, and need more trajectories.",
    )
    if dpd == "regular" and len(grid(k)) != k:
        first.caption(f"A grid of {len(grid(k))}")
    sigma = _number(
        second,
        "sigma",
        "σ, share of the area",
        *(choices.MIN_SIGMA, choices.MAX_SIGMA),
        step=0.01,
        format="%.3f",
        disabled=not now.uses_sigma,
        help=f"A point's reach in GAUSS and PROB, as a share of the area's {side_nm:.0f} nautical miles.",
    )
    if now.uses_sigma:
        second.caption(f"That is {sigma * side_nm:.3g} nm")
    dims = third.segmented_control(
        "Dimensions",
        [2, 4],
        format_func="{}D".format,
        required=True,
        default=now.dims,
        **_field("dims", _use_the_dimensions),
        help="2D is position alone; 4D adds speed and course. The recurrent networks follow this too.",
    )
    return Encoding(dpd, representation, k, sigma, dims)


def choose_rest(detectors: tuple[str, ...], encoding: Encoding) -> Settings:
    first, second, third = st.columns(3)
    random_count = _number(
        first,
        "random_count",
        "Random tracks",
        *(1, MOST_RANDOM),
        step=10,
        help="Simulated tracks between random waypoints. They calibrate the threshold, and teach nothing.",
    )
    depth = _number(
        second,
        "ae_depth",
        "Encoder layers",
        *(1, MOST_DEPTH),
        disabled="ae" not in detectors,
        help="The auto-encoder's depth. The paper found one layer enough.",
    )
    seed = _number(third, "seed", "Seed", 0, 2**31 - 1, help="The same seed gives the same model.")
    return Settings(detectors, encoding, seed, random_count, depth)


def _choice(label: str, options: dict[str, tuple[str, str]], name: str, what: str) -> str:
    help_ = what + "\n\n" + "\n".join(f"- **{title}**: {sentence}" for title, sentence in options.values())
    return st.selectbox(
        label,
        options,
        format_func=lambda key: options[key][0],
        index=list(options).index(_form()[name]),
        **_field(name, _use_the_representation),
        help=help_,
    )


def _use_preset(preset: Encoding | None) -> None:
    if preset:
        _form().update(asdict(preset))
        _use_the_representation()


def _use_the_representation() -> None:
    """Unless a chosen detector reads it, choose the one that the paper found best.

    Never after a typed value: that is sent as the field is left, so a click on a detector would be undone.
    """
    chosen = _form()["detectors"]
    if not Settings(tuple(chosen)).reads("vectors"):
        _form()["detectors"] = [*(name for name in chosen if name not in DEFAULT_DETECTORS), "ae"]


def _use_the_dimensions() -> None:
    if not Settings(tuple(_form()["detectors"])).reads("points"):
        _use_the_representation()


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

"""The Train page's controls."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.dashboard.state import Scored
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.features import choices
from trajad_core.features.choices import DPDS, PAPER_BEST, REPRESENTATIONS, Encoding
from trajad_core.features.diagnostic_points import grid
from trajad_core.model.settings import DEFAULT_DETECTORS, MOST_DEPTH, MOST_RANDOM, Settings

KEPT: dict[str, Any] = {"persist_state": "session"}
DETECTOR_HELP = "Choose one or several. Several are also combined into an ensemble.\n\n" + "\n".join(
    f"- **{entry.title}**: {entry.help}" for entry in DETECTORS.values()
)


def start_from(scored: Scored | None) -> None:
    """Fill the controls from the open model, each time one with settings of its own is opened."""
    model_id, settings = (scored.model_id, scored.run.model.settings) if scored else (None, Settings())
    # The default model arrives by itself, and must not undo what is being typed.
    is_new = settings != Settings() and model_id != st.session_state.get("train_filled_from")
    st.session_state["train_filled_from"] = model_id
    values = asdict(settings) | asdict(settings.encoding) | {"detectors": list(settings.detectors)}
    for name, value in values.items():
        if is_new or f"train_{name}" not in st.session_state:
            st.session_state[f"train_{name}"] = value


def choose_detectors() -> tuple[str, ...]:
    chosen = st.pills(
        "Detectors",
        DETECTORS,
        format_func=lambda name: DETECTORS[name].title,
        selection_mode="multi",
        key="train_detectors",
        wrap=True,
        label_visibility="collapsed",
        **KEPT,
    )
    if chosen:
        st.caption("  \n".join(f"**{DETECTORS[name].title}.** {DETECTORS[name].help}" for name in chosen))
    return tuple(name for name in DETECTORS if name in chosen)


def choose_encoding(detectors: tuple[str, ...], side_nm: float) -> Encoding:
    now = Encoding(**{name: st.session_state[f"train_{name}"] for name in asdict(Encoding())})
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
    k = first.number_input(
        "K",
        *(choices.MIN_K, choices.MAX_K),
        step=25,
        key="train_k",
        help="The number of diagnostic points. More see finer detail, and need more trajectories.",
        **KEPT,
    )
    if dpd == "regular" and len(grid(k)) != k:
        first.caption(f"A grid of {len(grid(k))}")
    sigma = second.number_input(
        "σ, share of the area",
        *(choices.MIN_SIGMA, choices.MAX_SIGMA),
        step=0.01,
        format="%.3f",
        key="train_sigma",
        disabled=not now.uses_sigma,
        help=f"A point's reach in GAUSS and PROB, as a share of the area's {side_nm:.0f} nautical miles.",
        **KEPT,
    )
    if now.uses_sigma:
        second.caption(f"That is {sigma * side_nm:.3g} nm")
    dims = third.segmented_control(
        "Dimensions",
        [2, 4],
        format_func="{}D".format,
        required=True,
        key="train_dims",
        on_change=_use_the_dimensions,
        help="2D is position alone; 4D adds speed and course. The recurrent networks follow this too.",
        **KEPT,
    )
    return Encoding(dpd, representation, k, sigma, dims)


def choose_rest(detectors: tuple[str, ...], encoding: Encoding) -> Settings:
    first, second, third = st.columns(3)
    random_count = first.number_input(
        "Random tracks",
        *(1, MOST_RANDOM),
        step=10,
        key="train_random_count",
        help="Simulated tracks between random waypoints. They calibrate the threshold, and teach nothing.",
        **KEPT,
    )
    depth = second.number_input(
        "Encoder layers",
        *(1, MOST_DEPTH),
        key="train_ae_depth",
        disabled="ae" not in detectors,
        help="The auto-encoder's depth. The paper found one layer enough.",
        **KEPT,
    )
    seed = third.number_input(
        "Seed", 0, 2**31 - 1, key="train_seed", help="The same seed gives the same model.", **KEPT
    )
    return Settings(detectors, encoding, seed, random_count, depth)


def _choice(label: str, options: dict[str, tuple[str, str]], name: str, what: str) -> str:
    help_ = what + "\n\n" + "\n".join(f"- **{title}**: {sentence}" for title, sentence in options.values())
    return st.selectbox(
        label,
        options,
        format_func=lambda key: options[key][0],
        key=f"train_{name}",
        on_change=_use_the_representation,
        help=help_,
        **KEPT,
    )


def _use_preset(preset: Encoding | None) -> None:
    if preset:
        st.session_state.update({f"train_{name}": value for name, value in asdict(preset).items()})
        _use_the_representation()


def _use_the_representation() -> None:
    """Unless a chosen detector reads it, choose the one that the paper found best.

    Never after a typed value: that is sent as the field is left, so a click on a detector would be undone.
    """
    chosen = st.session_state["train_detectors"]
    if not Settings(tuple(chosen)).reads("vectors"):
        st.session_state["train_detectors"] = [
            *(name for name in chosen if name not in DEFAULT_DETECTORS),
            "ae",
        ]


def _use_the_dimensions() -> None:
    if not Settings(tuple(st.session_state["train_detectors"])).reads("points"):
        _use_the_representation()

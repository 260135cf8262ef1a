"""The Train page's controls."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core.dashboard import actions
from trajad_core.dashboard.state import Scored
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.features import choices
from trajad_core.features.choices import DPDS, PAPER_BEST, REPRESENTATIONS, Encoding
from trajad_core.features.representations import grid
from trajad_core.model.settings import DEFAULT_DETECTORS, MOST_DEPTH, MOST_RANDOM, Settings

DETECTOR_HELP = "Choose one or several. Several are also combined into an ensemble.\n\n" + "\n".join(
    f"- **{entry.title}**: {entry.help}" for entry in DETECTORS.values()
)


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

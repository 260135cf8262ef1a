"""The map coloured by score, and its controls. Lines are sent once; a new threshold sends a colour rule."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.ais.steps import silent_after_s
from trajad_core.ais.trajectories import as_times
from trajad_core.dashboard import actions, state
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map, tile_settings
from trajad_core.dashboard.maps.layers import INK, Layer, css, css_line, hosted_rows, line_layer, ring_layer
from trajad_core.dashboard.maps.overlays import bad_position_layers, overlay
from trajad_core.dashboard.maps.time_bar import TimeBar
from trajad_core.dashboard.maps.track_layers import (
    MOST_LINES,
    area_layer,
    density_layer,
    during,
    paths_of,
    report_layers,
    stretch_of,
    surprise_layer,
    tooltips,
)
from trajad_core.dashboard.state import Scored
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views.ranked_table import Ranking
from trajad_core.detectors.catalogue import title
from trajad_core.map_frame import Frame
from trajad_core.services.findings import overlaps
from trajad_core.services.opened import Data, kept
from trajad_core.store.period import Period


@dataclass(frozen=True)
class MapOptions:
    random: bool
    events: bool
    bad_positions: bool


def model_switch(scored: Scored) -> None:
    """Between the models of this data, if it has several. A select box would cut their long names."""
    if len(labels := state.model_labels(scored.data)) < 2:
        return
    with st.popover("Model", key=f"models_{scored.model_id}"):
        for model_id, label in labels.items():
            is_open = model_id == scored.model_id
            icon = f":material/radio_button_{'checked' if is_open else 'unchecked'}:"
            if st.button(plain(label), f"use_{model_id}", icon=icon, type="tertiary", wrap=True):
                state.use_model(model_id)
                st.rerun()  # the whole page: its header names the model


def detector_switch(scored: Scored) -> None:
    st.segmented_control(
        "Detector",
        scored.run.model.names,
        format_func=title,
        required=True,
        default=scored.detector,
        label_visibility="collapsed",
        **actions.on_edit("detector", scored.detector, partial(state.look_with, scored.model_id)),
    )


def map_options() -> MapOptions:
    def toggle(label: str, key: str, help_: str) -> bool:
        return st.toggle(label, key=key, help=help_, persist_state="session")

    options = MapOptions(
        toggle(
            "Random tracks", "show_random", "The simulated tracks that the threshold is calibrated against."
        ),
        toggle("Events", "show_events", "Those of the cases that Review lists. A click opens the case."),
        toggle(
            "GNSS",
            "show_gnss",
            "The share of ships with no position or a false one, in each square's worst hour.",
        ),
    )
    # Drawn only while it is open: its form would add a sixth to every move of the slider.
    if (menu := st.popover("Tiles", icon=":material/layers:", key="tile_menu", on_change="rerun")).open:
        with menu, st.container(width=420):
            tile_settings()
    return options


MOST_STRETCHES = 50
# Blue against orange, each getting darker with the score, stays readable with any colour blindness.
NORMAL, FLAGGED = ((180, 207, 224), (31, 90, 133)), ((245, 154, 60), (165, 15, 21))
RANDOM, STRETCH = (132, 100, 186), (255, 221, 0)


def score_map(
    data: Data,
    ranking: Ranking,
    threshold: float,
    options: MapOptions,
    time_bar: TimeBar | None,
    chosen: dict[str, Any] | None,
) -> None:
    """`chosen` is the ranked table's row."""
    if event_id := st.session_state.pop("clicked_event", None):
        st.switch_page("pages/review.py", query_params={"case": event_id})
    period = time_bar.period if time_bar else None
    layers, note = _scored_layers(data, ranking, threshold, period)
    layers.insert(0, area_layer(ranking.run.model.space.scaling.area, data.frame))
    if options.random:
        look: dict[str, Any] = {"pickable": True, "legend": {"Random (simulated)": css_line(RANDOM)}}
        layers.insert(0, line_layer("random", _random_lines(data, ranking), [*RANDOM, 130], 1, **look))
    if options.events:
        layers += overlay(data, period)
    if options.bad_positions:
        squares, found = bad_position_layers(data, period)
        layers, note = [squares[0], *layers, *squares[1:]], f"{found} {note}"
    look_at = None
    if (row := state.selected_row(data)) is not None:
        layers += _selected_layers(data, ranking, row)
    elif chosen:  # a ship that never gets under way
        layers.append(ring_layer("chosen-ship", data.frame, chosen["lat"], chosen["lon"]))
        look_at = Frame.around(chosen["lat"], chosen["lon"]).widened(0, least_deg=0.02)
    if (looked_up := data.rows.get(st.session_state.get("looked_up", ""))) is not None:
        span = data.trajectories.span(looked_up)
        look_at = Frame.around(data.trajectories.lat[span], data.trajectories.lon[span]).widened(0.1)

    def clicked(thing: dict[str, str]) -> None:
        if thing.get("event_id"):
            st.session_state["clicked_event"] = thing["event_id"]
        elif thing.get("trajectory_id") in data.rows:
            state.select(thing["trajectory_id"])
        elif thing.get("mmsi"):  # in the replay
            state.hold(search=thing["mmsi"])

    show_map(
        data.frame,
        layers,
        "score_map",
        FULL_HEIGHT,
        look_at=look_at,
        note=note,
        on_click=clicked,
        time_bar=time_bar,
        highlighted=[chosen["mmsi"]] if chosen else [],
        replay_from=chosen["start"] if chosen else None,
    )


def _scored_layers(
    data: Data, ranking: Ranking, threshold: float, period: Period | None
) -> tuple[list[Layer], str]:
    """The trajectories in their colours, and a note if not all are drawn as lines."""
    flagged, cut = ranking.flagged_count(threshold), float(ranking.axis.place(threshold))
    colour = (
        f"@@=rank < {flagged} ? {_blend(FLAGGED, f'(place - {cut:.6f}) / {max(1 - cut, 0.01):.6f}', 255)}"
        f" : {_blend(NORMAL, f'place * place / {max(cut, 0.01) ** 2:.6f}', 140)}"
    )
    lines, stretches, ranks = _lines(data, ranking, period)
    legend = {
        "Below threshold": _gradient(NORMAL),
        "Flagged": _gradient(FLAGGED),
        "Odd stretch": css(STRETCH),
    }
    is_flagged = f"@@=rank < {flagged}"
    layers = [
        line_layer("stretches", stretches, [*STRETCH, 200], f"{is_flagged} ? 9 : 0", capRounded=True),
        line_layer("scores", lines, colour, f"{is_flagged} ? 2.6 : 1.1", legend=legend),
        line_layer(
            "clickable", lines, [0, 0, 0, 0], f"{is_flagged} ? 12 : 6", pickable=True, capRounded=True
        ),
    ]
    if len(ranks) <= MOST_LINES:
        return layers, ""
    undrawn = int(np.searchsorted(ranks, flagged)) - MOST_LINES
    note = f"Lines: the {MOST_LINES} oddest of {len(ranks):,}."
    note += f" The other {undrawn:,} flagged are in the table." * (undrawn > 0)
    return [density_layer(data, 0.55, period), *layers], note


def _blend(ends: tuple[tuple[int, ...], ...], share: str, alpha: int) -> str:
    channels = [f"{start} + {end - start} * ({share})" for start, end in zip(*ends, strict=True)]
    return f"[{', '.join(channels)}, {alpha}]"


def _gradient(ends: tuple[tuple[int, ...], ...]) -> str:
    return f"linear-gradient(to right, rgb{ends[0]}, rgb{ends[1]})"


def _stretch_paths(data: Data, ranking: Ranking, rows: np.ndarray, period: Period | None = None) -> pl.Series:
    tracks, scores = data.trajectories.take(rows), ranking.run.scores[ranking.detector][rows]
    start_s, end_s = (scores[end].dt.epoch("ms").to_numpy() / 1000 for end in ("odd_start", "odd_end"))
    if period:
        start_s, end_s = start_s.clip(min=period.start.timestamp()), end_s.clip(max=period.end.timestamp())
    return paths_of(tracks, data.frame, stretch_of(tracks, start_s, end_s))


@kept(4)
def _lines(data: Data, ranking: Ranking, period: Period | None) -> tuple[HostedFile, HostedFile, np.ndarray]:
    """The oddest trajectories of a period, the oddest stretches, and the ranks of all its trajectories."""
    ranked = ranking.table.with_row_index("rank").filter(overlaps(period))
    drawn = ranked.head(MOST_LINES).reverse()  # the oddest come last, so they are drawn on top
    tracks = during(data.trajectories.take(ranking.order[drawn["rank"].to_numpy()]), period)
    lines = tooltips(tracks).with_columns(
        paths_of(tracks, data.frame),
        drawn["rank"],
        place=ranking.axis.place(drawn["score"].to_numpy()).round(4),
        detail=pl.format("Score {}. {}", drawn["score"].round_sig_figs(3), drawn["reason"]),
    )
    top = drawn.filter(overlaps(period, "odd_start", "odd_end"))["rank"].tail(MOST_STRETCHES)
    stretches = _stretch_paths(data, ranking, ranking.order[top.to_numpy()], period).to_frame()
    return hosted_rows(lines), hosted_rows(stretches.with_columns(top)), ranked["rank"].to_numpy()


@kept(2)
def _random_lines(data: Data, ranking: Ranking) -> HostedFile:
    model = ranking.run.model
    score = pl.Series(ranking.calibration.random).round_sig_figs(3)
    return hosted_rows(
        paths_of(model.random_trajectories(), data.frame)
        .to_frame()
        .with_columns(
            title=pl.lit("Random track"), subtitle=pl.lit("Simulated"), detail=pl.format("Score {}", score)
        )
    )


def _selected_layers(data: Data, ranking: Ranking, row: int) -> list[Layer]:
    line = _selected_line(data, ranking, row)
    track = data.trajectories.take([row])
    reports = pl.DataFrame({"time": as_times(track.time_s), "lat": track.lat, "lon": track.lon})
    reports = reports.with_columns(mmsi=pl.lit(""), track=0)
    return [
        line_layer("selected-halo", line, [255, 255, 255], 7, capRounded=True),
        line_layer("selected-stretch", line, list(STRETCH), 12, "stretch", capRounded=True),
        *report_layers("selected", reports, data.frame, INK, 3, "Chosen", silent_after_s(track.time_s)),
        *surprise_layer(data, ranking.run.model, ranking.detector, row),
    ]


@kept(2)
def _selected_line(data: Data, ranking: Ranking, row: int) -> HostedFile:
    path = paths_of(data.trajectories.take([row]), data.frame)
    return hosted_rows(path.to_frame().with_columns(stretch=_stretch_paths(data, ranking, np.array([row]))))

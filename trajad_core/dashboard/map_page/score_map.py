"""The map coloured by score. Its lines are sent once; a new threshold sends only a colour rule."""

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.events_page import event_list
from trajad_core.dashboard.events_page.event_layers import overlay
from trajad_core.dashboard.map_page.controls import MapOptions
from trajad_core.dashboard.map_page.ranking import Ranking
from trajad_core.dashboard.maps.basemap import Layer, show_map
from trajad_core.dashboard.maps.diagnostic_layers import AREA, area_layer, surprise_layer
from trajad_core.dashboard.maps.served import Served
from trajad_core.dashboard.maps.track_layers import (
    MOST_LINES,
    density_layer,
    line_layer,
    paths_of,
    served_rows,
    stretch_of,
    tooltips,
)
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data, kept

MOST_STRETCHES = 50
# Blue against orange, each getting darker with the score, stays readable with any colour blindness.
NORMAL, FLAGGED = ((180, 207, 224), (31, 90, 133)), ((245, 154, 60), (165, 15, 21))
RANDOM, STRETCH, SELECTED = (132, 100, 186), (255, 221, 0), (22, 38, 46)


def score_map(data: Data, ranking: Ranking, threshold: float, options: MapOptions) -> None:
    if event_id := st.session_state.pop("clicked_event", None):
        event_list.choose(event_id)
        st.switch_page("pages/events.py")
    flagged, total = ranking.flagged_count(threshold), len(ranking.order)
    cut = float(ranking.axis.place(threshold))
    colour = (
        f"@@=rank < {flagged} ? {_blend(FLAGGED, f'(place - {cut:.6f}) / {max(1 - cut, 0.01):.6f}', 255)}"
        f" : {_blend(NORMAL, f'place * place / {max(cut, 0.01) ** 2:.6f}', 140)}"
    )
    lines, stretches = _lines(data, ranking)
    layers = [density_layer(data, 0.55)] if total > MOST_LINES else []
    layers.append(area_layer(ranking.run.model.space.scaling.area, data.frame))
    legend = {
        "Below threshold": _gradient(NORMAL),
        "Flagged": _gradient(FLAGGED),
        "Odd stretch": f"rgb{STRETCH}",
        "Model's area": f"linear-gradient(rgb{AREA} 0 0) center / 100% 1px no-repeat",
    }
    if options.random:
        layers.append(line_layer("random", _random_lines(data, ranking), [*RANDOM, 130], 1, pickable=True))
        legend["Random (simulated)"] = f"rgb{RANDOM}"
    layers += [
        line_layer("stretches", stretches, [*STRETCH, 200], f"@@=rank < {flagged} ? 9 : 0", capRounded=True),
        line_layer("scores", lines, colour, f"@@=rank < {flagged} ? 2.6 : 1.1"),
        line_layer(
            "clickable", lines, [0, 0, 0, 0], f"@@=rank < {flagged} ? 12 : 6", pickable=True, capRounded=True
        ),
    ]
    if options.events:
        event_layers, event_legend = overlay(data)
        layers, legend = layers + event_layers, legend | event_legend
    if (row := state.selected_row(data)) is not None:
        layers += _selected_layers(data, ranking, row)
    note = ""
    if total > MOST_LINES:
        note = f"Lines: the {MOST_LINES} oddest of {total:,}. Shading: all traffic."
        note += f" The other {flagged - MOST_LINES:,} flagged are in the table." * (flagged > MOST_LINES)

    def clicked(track: dict[str, str]) -> None:
        if track.get("event_id"):
            st.session_state["clicked_event"] = track["event_id"]
        elif track.get("trajectory_id") in data.rows:
            state.select(track["trajectory_id"])

    looked_up = data.rows.get(st.session_state.get("looked_up", ""))
    show_map(
        data.frame,
        layers,
        key="score_map",
        height=585,
        look_at=None if looked_up is None else _frame_of(data, looked_up),
        width_hint=1000,
        legend=legend,
        note=note,
        on_click=clicked,
        online=options.online,
    )


def _frame_of(data: Data, row: int) -> Frame:
    span = data.trajectories.span(row)
    return Frame.around(data.trajectories.lat[span], data.trajectories.lon[span]).widened(0.15)


def _blend(ends: tuple[tuple[int, ...], ...], share: str, alpha: int) -> str:
    channels = [f"{start} + {end - start} * ({share})" for start, end in zip(*ends, strict=True)]
    return f"[{', '.join(channels)}, {alpha}]"


def _gradient(ends: tuple[tuple[int, ...], ...]) -> str:
    return f"linear-gradient(to right, rgb{ends[0]}, rgb{ends[1]})"


def _stretch_paths(data: Data, ranking: Ranking, rows: np.ndarray) -> pl.Series:
    tracks, scores = data.trajectories.take(rows), ranking.run.scores[ranking.detector][rows]
    start_s, end_s = (scores[end].dt.epoch("ms").to_numpy() / 1000 for end in ("odd_start", "odd_end"))
    return paths_of(tracks, data.frame, stretch_of(tracks, start_s, end_s))


@kept(4)
def _lines(data: Data, ranking: Ranking) -> tuple[Served, Served]:
    """The oddest trajectories and the oddest stretches. The oddest come last, so they are drawn on top."""
    rows = ranking.order[:MOST_LINES][::-1]
    tracks, scores = data.trajectories.take(rows), ranking.run.scores[ranking.detector][rows]
    lines = tooltips(tracks).with_columns(
        paths_of(tracks, data.frame),
        rank=ranking.rank[rows],
        place=ranking.axis.place(scores["score"].to_numpy()).round(4),
        detail=pl.format("Score {}. {}", scores["score"].round_sig_figs(3), scores["reason"]),
    )
    top = rows[-MOST_STRETCHES:]
    stretches = _stretch_paths(data, ranking, top).to_frame().with_columns(rank=ranking.rank[top])
    return served_rows(lines), served_rows(stretches)


@kept(2)
def _random_lines(data: Data, ranking: Ranking) -> Served:
    model = ranking.run.model
    score = pl.Series(ranking.calibration.random).round_sig_figs(3)
    return served_rows(
        paths_of(model.random_trajectories(), data.frame)
        .to_frame()
        .with_columns(
            title=pl.lit("Random track"), subtitle=pl.lit("Simulated"), detail=pl.format("Score {}", score)
        )
    )


def _selected_layers(data: Data, ranking: Ranking, row: int) -> list[Layer]:
    line = _selected_line(data, ranking, row)
    return [
        line_layer("selected-halo", line, [255, 255, 255], 7, capRounded=True),
        line_layer("selected-stretch", line, list(STRETCH), 12, "stretch", capRounded=True),
        line_layer("selected", line, list(SELECTED), 3, capRounded=True),
        *surprise_layer(data, ranking.run.model, ranking.detector, row),
    ]


@kept(2)
def _selected_line(data: Data, ranking: Ranking, row: int) -> Served:
    path = paths_of(data.trajectories.take([row]), data.frame)
    return served_rows(path.to_frame().with_columns(stretch=_stretch_paths(data, ranking, np.array([row]))))

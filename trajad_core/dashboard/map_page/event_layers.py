"""Events, and the learnt berths and anchorages, on a map."""

import polars as pl
import shapely
import streamlit as st

from trajad_core.cases.changes import findings_in
from trajad_core.cases.review.queue import IS_STANDING
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps.layers import (
    Layer,
    css,
    css_dot,
    dot_layer,
    hosted_rows,
    polygon_layer,
    positions,
    rings_of,
)
from trajad_core.dashboard.maps.time_bar import overlaps
from trajad_core.dashboard.maps.track_layers import SHIP_LABEL
from trajad_core.events.log import EventLog
from trajad_core.events.rules import RULES
from trajad_core.map_frame import Frame
from trajad_core.services.growing import events_of
from trajad_core.services.opened import Data, kept
from trajad_core.services.reviewing import ledger_cases
from trajad_core.store.period import Period
from trajad_core.words import count_text

MOST_MARKERS = 5000
STAY_COLOUR = (122, 112, 60)
LABELS = {kind: rule.label for kind, rule in RULES.items()}


def overlay(data: Data, period: Period | None) -> list[Layer]:
    """Layers that add the events of Review's cases to any map. A clicked marker has an `event_id`."""
    with st.spinner("Looking for events"):
        log = events_of(data)
    cases = ledger_cases(data.id).filter(IS_STANDING)
    listed = findings_in(cases).filter(pl.col("set_aside").is_null() | pl.col("leads"))["event_id"]
    markers, legend = _markers_in(data, log, period, tuple(listed.drop_nulls()))
    return [
        *stay_layers(data, log),
        dot_layer("events", markers, radius_px=7, getLineWidth=1.5, legend=legend),
    ]


def _markers(events: pl.DataFrame, frame: Frame) -> HostedFile:
    """Past MOST_MARKERS, the commonest kind gives way first."""
    shown = events.sort(pl.len().over("kind"), maintain_order=True).head(MOST_MARKERS).reverse()
    colours = {name: list(kind.colour) for name, kind in RULES.items()}
    return hosted_rows(
        shown.select(
            "event_id",
            positions(frame, shown),
            colour=pl.col("kind").replace_strict(colours),
            title=pl.format("{}: {}", pl.col("kind").replace(LABELS), SHIP_LABEL),
            subtitle=pl.col("start").dt.strftime("%d %b %Y %H:%M UTC"),
            detail="sentence",
        )
    )


@kept()
def _markers_in(
    data: Data, log: EventLog, period: Period | None, event_ids: tuple[str, ...]
) -> tuple[HostedFile, dict[str, str]]:
    events = log.rated.filter(overlaps(period), pl.col("event_id").is_in(event_ids))
    present = set(events["kind"].unique())
    legend = {kind.label: css_dot(kind.colour) for name, kind in RULES.items() if name in present}
    return _markers(events, data.frame), legend


def stay_layers(data: Data, log: EventLog) -> list[Layer]:
    legend = {"Berth or anchorage": css(STAY_COLOUR, 0.45)}
    return [polygon_layer("stays", _stays(data, log), STAY_COLOUR, legend=legend)] if len(log.stays) else []


@kept()
def _stays(data: Data, log: EventLog) -> HostedFile:
    return HostedFile.json(
        [
            {
                "rings": rings_of(shapely.Polygon(stay["outline"]), data.frame)[0],
                "title": stay["kind"].capitalize(),
                "subtitle": "Learnt from this data",
                "detail": f"{count_text(stay['ships'], 'ship')} lay here, {stay['hours']:,.0f} hours in all.",
            }
            for stay in log.stays.iter_rows(named=True)
        ]
    )

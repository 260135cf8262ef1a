"""The row above the review desk: filters, mutes and exports."""

from datetime import date
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from trajad_core.cases.review.evidence import Case, Review
from trajad_core.cases.review.exports import export_cases
from trajad_core.cases.review.queue import (
    FLAGGED_OR_REVIEWED,
    IS_REVIEWED,
    NO_TYPE,
    SCOPES,
    UNREVIEWED,
    Filter,
    Queue,
)
from trajad_core.cases.review.report import html_report
from trajad_core.cases.review.verdicts import ANOMALY, VERDICTS
from trajad_core.dashboard.events_page.event_state import event_settings
from trajad_core.dashboard.text import plain
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.words import ship_label

ANY_VERDICT = "any verdict"
TABLE_FORMATS = {"csv": "CSV", "geojson": "GeoJSON", "gpkg": "GeoPackage"}


def _refiltered() -> None:
    st.session_state["review_refiltered"] = True


def choose_filter(data: Data, review: Review) -> Filter:
    def control(name: str, width: int) -> dict[str, Any]:
        # Ships, types and days belong to one data set, so each has its own filters.
        key = f"review_{name}_{data.id}"
        return {
            "key": key,
            "width": width,
            "on_change": _refiltered,
            "label_visibility": "collapsed",
            "persist_state": "session",
        }

    scope = st.selectbox("Cases", SCOPES, filter_mode=None, **control("scope", 180))
    choices = (ANY_VERDICT, UNREVIEWED, *VERDICTS)
    verdict = st.selectbox(
        "Verdict", choices, format_func=str.capitalize, filter_mode=None, **control("verdict", 135)
    )
    ship = st.text_input("Ship", placeholder="MMSI or name", icon=":material/search:", **control("ship", 160))
    types = _ship_types(review)
    chosen_types = (
        st.multiselect("Ship types", [*types, NO_TYPE], placeholder="All ship types", **control("types", 190))
        if types
        else []
    )
    period: Any = ()
    if data.traffic.timed:
        first, last = _days(data)
        period = st.date_input(
            "Period", (first, last), first, last, format="YYYY-MM-DD", **control("period", 215)
        )
    return Filter(
        scope,
        None if verdict == ANY_VERDICT else verdict,
        ship,
        tuple(chosen_types),
        (period[0], period[-1]) if period else None,
        workspace().mutes.all(),
    )


@kept()
def _days(data: Data) -> tuple[date, date]:
    """Of the data and not of the cases, since a new zone or threshold can bring an event on another day."""
    days = pl.col("time").min().dt.date().alias("first"), pl.col("time").max().dt.date()
    return data.traffic.reports.select(days).row(0)


def _ship_types(review: Review) -> list[str]:
    return review.cases["ship_type"].drop_nulls().unique().sort().to_list()


def mute_menu(review: Review) -> None:
    mutes = workspace().mutes
    muted = mutes.all()

    def mute_type() -> None:
        if ship_type := st.session_state["mute_type"]:
            mutes.add("ship_type", ship_type)
        st.session_state["mute_type"] = None
        _refiltered()

    with st.popover(f"Muted: {len(muted)}" if muted else "Mute", icon=":material/volume_off:", key="mutes"):
        st.caption(
            "Muted ships stay out of the queue. They are still scored and exported. "
            "Press M to mute the ship on screen.",
            width=330,
        )
        if types := [name for name in _ship_types(review) if ("ship_type", name) not in muted]:
            st.selectbox("Mute a ship type", types, None, key="mute_type", on_change=mute_type, width=330)
        for what, value in muted:
            its = review.cases.filter(pl.col(what) == value)
            label = (
                f"Type: {value}"
                if what == "ship_type"
                else ship_label(its.select(pl.max("name")).item(), value)
            )
            with st.container(horizontal=True, vertical_alignment="center", width=330, wrap=False):
                hidden = len(its.filter(FLAGGED_OR_REVIEWED))
                st.markdown(f"{plain(label)} :gray[· {hidden:,} hidden]", width="stretch")
                st.button("Unmute", key=f"unmute_{what}_{value}", on_click=mutes.remove, args=(what, value))


def export_menu(data: Data, review: Review, queue: Queue, case: Case) -> None:
    choices = {
        "Flagged or reviewed": review.cases.filter(FLAGGED_OR_REVIEWED),
        "Reviewed": review.cases.filter(IS_REVIEWED),
        "Confirmed anomalies": review.cases.filter(pl.col("verdict") == ANOMALY),
        "The queue as filtered": queue.listed,
        "This case": review.cases.filter(pl.col("case_id") == case["case_id"]),
    }
    entry = workspace().dataset(data.id)
    model_name = workspace().model(st.session_state["open"]["model"]).name if review.model else ""
    with st.popover("Export", icon=":material/download:", key="export"):
        counts = [f"{len(cases):,} {'case' if len(cases) == 1 else 'cases'}" for cases in choices.values()]
        cases = choices[st.radio("What to export", choices, captions=counts, key="export_what")]
        download = partial(st.download_button, on_click="ignore", disabled=cases.is_empty())
        download(
            "HTML report",
            partial(html_report, review, cases, entry, model_name, event_settings(data)),
            "trajad-report.html",
            "text/html",
            type="primary",
            width="stretch",
        )
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            for format, label in TABLE_FORMATS.items():
                download(
                    label,
                    partial(export_cases, review, cases, format, entry.label),
                    f"trajad-cases.{format}",
                    "application/octet-stream",
                )

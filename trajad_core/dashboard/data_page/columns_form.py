"""Asking which column is which, in what unit, and how to read its times."""

from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

import streamlit as st

from trajad_core.ais.columns.layout import Preview
from trajad_core.ais.options import FIELDS, UNITS, ImportOptions
from trajad_core.dashboard.text import plain
from trajad_core.services.datasets import ImportAttempt

_MAIN_FIELDS = ("mmsi", "time", "date", "lat", "lon", "sog", "cog", "trajectory_id")
_DATE_ORDERS = {
    "day-first": "Day first: 03/04 is 3 April",
    "month-first": "Month first: 03/04 is 4 March",
    "year-first": "Year first: 25/03/04 is 4 March 2025",
}
_UNIT_LABELS = {
    "sog": "Speed in",
    "lat": "Positions in",
    "cog": "Course in",
    "time": "Time counted from 1970 in",
    "length": "Length in",
    "draught": "Draught in",
}
_TABS = ("Columns", "Dates and time zone", "Units", "More columns")
_TAB_OF = {"date_order": _TABS[1], "time_zone": _TABS[1], "units": _TABS[2]}
_DETECT = "As the file shows"


def ask_about_columns(attempt: ImportAttempt, preview: Preview) -> ImportOptions:
    """The attempt's options with the answers on screen.

    Not a form: only its own button would see the answers.
    """
    st.caption(f"First rows of {plain(preview.file)}")
    st.dataframe(preview.first_rows, hide_index=True, row_height=26, placeholder="")
    key, about = f"{attempt.source.key}_{preview.file}", attempt.asks_about
    # A new key for each question, or the browser would stay on the tab that was open.
    main, times, units, more = st.tabs(_TABS, default=_TAB_OF.get(about or ""), key=f"tabs_{about}_{key}")
    with main:
        mapping = _columns(_MAIN_FIELDS, attempt, preview, key)
    with more:
        mapping |= _columns(tuple(name for name in FIELDS if name not in _MAIN_FIELDS), attempt, preview, key)
    with times:
        date_order, time_zone = _times(attempt.options, key)
    with units:
        chosen_units = _units(attempt.options, key)
    return replace(
        attempt.options, mapping=mapping, units=chosen_units, date_order=date_order, time_zone=time_zone
    )


def with_answers(settings: ImportOptions, answered: ImportOptions) -> ImportOptions:
    """Filters and splitting as they are set now, with what the analyst has said about these files."""
    said = ("mapping", "units", "date_order", "time_zone")
    return replace(settings, **{name: getattr(answered, name) for name in said})


def _columns(names: tuple[str, ...], attempt: ImportAttempt, preview: Preview, key: str) -> dict[str, str]:
    """Only what differs from the suggestion, since other files of the same import may have other columns."""
    columns, places, mapping = preview.first_rows.columns, st.columns(4), {}
    for at, name in enumerate(names):
        suggested = preview.columns.get(name, "")
        chosen = places[at % 4].selectbox(
            FIELDS[name],
            ["", *columns],
            columns.index(suggested) + 1 if suggested in columns else 0,
            format_func=lambda column: column or "(none)",
            key=f"column_{name}_{key}",
        )
        # That there is no ship id or no time is an answer too.
        if (
            chosen != suggested
            or name in attempt.options.mapping
            or (not chosen and name in ("mmsi", "time"))
        ):
            mapping[name] = chosen
    return mapping


def _times(options: ImportOptions, key: str) -> tuple[str | None, str | None]:
    left, right = st.columns(2)
    orders, zones = list(_DATE_ORDERS), _zones()
    date_order = left.selectbox(
        "Date order",
        orders,
        orders.index(options.date_order) if options.date_order else None,
        format_func=_DATE_ORDERS.__getitem__,
        placeholder=_DETECT,
        key=f"date_order_{key}",
    )
    time_zone = right.selectbox(
        "Time zone",
        zones,
        zones.index(options.time_zone) if options.time_zone in zones else None,
        placeholder="UTC, unless the file says otherwise",
        help="For times that name no zone. Summer time is followed.",
        key=f"time_zone_{key}",
    )
    return date_order, time_zone


@cache
def _zones() -> list[str]:
    return [
        "UTC",
        *sorted(zone for zone in available_timezones() if "/" in zone and not zone.startswith("Etc")),
    ]


def _units(options: ImportOptions, key: str) -> dict[str, str]:
    places, chosen = st.columns(3), {}
    for at, (name, label) in enumerate(_UNIT_LABELS.items()):
        units = list(UNITS[name])
        index = units.index(options.units[name]) if name in options.units else None
        if unit := places[at % 3].selectbox(
            label, units, index, placeholder=_DETECT, key=f"unit_{name}_{key}"
        ):
            chosen[name] = unit
    return chosen | ({"lon": chosen["lat"]} if "lat" in chosen else {})

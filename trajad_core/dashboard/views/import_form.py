"""Choosing what to import and how: files or a sample, filters and splitting, and which column is which."""

import glob
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.ais.areas import PRESETS, polygon_area
from trajad_core.ais.columns.layout import Preview
from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.ais.options import FIELDS, SEGMENTATION, UNITS, Area, ImportOptions, Segmentation
from trajad_core.dashboard.actions import Uploads, drop_box
from trajad_core.dashboard.sign_in import listens_on_loopback_alone
from trajad_core.dashboard.text import callback, plain
from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES
from trajad_core.services.datasets import FileSource, ImportAttempt, options_for_adding
from trajad_core.services.opened import workspace

# Which of the server's files a visitor may name by path.
FOLDER_VARIABLE = "TRAJAD_DATA_FOLDER"
PATHS_ARE_OFF = (
    "Reading by path is off, because other machines can reach this server. "
    "Its operator can allow one folder with: trajad serve --data-folder FOLDER"
)

_ANYWHERE, _BOX, _POLYGON = "Anywhere", "A box", "A polygon from a file"
_KEPT: dict[str, Any] = {"persist_state": "session"}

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


def confine_to(folder: Path) -> None:
    if not folder.is_dir():
        raise TrajadError(f'The data folder "{folder}" does not exist.')
    os.environ[FOLDER_VARIABLE] = str(folder.resolve())


def data_folder() -> Path | None:
    return Path(folder).resolve() if (folder := os.environ.get(FOLDER_VARIABLE)) else None


def paths_are_on() -> bool:
    return data_folder() is not None or listens_on_loopback_alone()


def allowed_path(typed: str) -> Path:
    """The file or folder that the visitor typed, if they may read it and all that it leads to."""
    if not paths_are_on():
        raise TrajadError(PATHS_ARE_OFF)
    typed = typed.strip().strip("\"'")  # as file managers copy a path
    if not typed or "\0" in typed:
        raise TrajadError("Type the path of a file or a folder.")
    if (folder := data_folder()) is None:
        return Path(os.path.expanduser(typed))  # noqa: PTH111 - pathlib's raises on an unknown user

    def confined(path: Path) -> Path:
        if not (real := Path(os.path.realpath(path))).is_relative_to(folder):
            raise TrajadError("That path leads outside the data folder. Give one inside it.")
        return real

    path = confined(folder / typed)
    # Links inside a folder, or beside a Shapefile, are followed too.
    beside = path.parent.glob(glob.escape(path.stem) + ".*") if path.suffix.lower() == ".shp" else ()
    for reached in path.rglob("*") if path.is_dir() else beside:
        confined(reached)
    return path


_NEW, _ADD = "New data set", "Add to this data"
_FORMATS = (
    "CSV, xlsx, Parquet, JSON, GeoJSON, GeoPackage, Shapefile, GPX or raw NMEA, also as zip, tar, gz or zst. "
    "Files given together are joined."
)


def choose_destination() -> str | None:
    """The open data set if files are to be added to it, or None if they make a new one."""
    data_id = st.session_state["open"]["data"]
    entry = workspace().dataset(data_id) if data_id else None
    can_grow = entry is not None and bool(entry.days or not entry.counts["reports"])  # it needs times
    chosen = st.segmented_control(
        "The files are",
        (_NEW, _ADD),
        default=_NEW,
        required=True,
        key=f"destination_{data_id}",
        disabled=not can_grow,
        persist_state="session",
        width="stretch",
        label_visibility="collapsed",
    )
    return data_id if chosen == _ADD else None


def offer_files() -> None:
    drop_box(
        "Upload AIS files", "ais", _take_uploads, accept_multiple_files=True, label_visibility="collapsed"
    )
    st.caption(_FORMATS)
    if not paths_are_on():
        st.caption(plain(PATHS_ARE_OFF))
        return
    where = "in the server's data folder" if data_folder() else "on this machine"
    with st.form("path_form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            f"Or a file or folder {where}",
            key="path",
            placeholder="2025/march" if data_folder() else "~/Downloads/aisdk-2025-03-14.zip",
            help="Any size: it is read piece by piece. Set the filters first to keep only what you need.",
        )
        st.form_submit_button("Read", key="read_path", on_click=_take_path)


def offer_samples() -> None:
    st.html("<p class='data-label'>Or a sample</p>")
    with st.container(horizontal=True, gap="xsmall"):
        for key, sample in SAMPLES.items():
            source = FileSource.of_sample(key)
            st.button(sample.title, key=f"sample_{key}", help=sample.origin, on_click=_take, args=(source,))


def given_source() -> FileSource | None:
    """The files that the analyst has just given, once. Ask after the settings are drawn."""
    return st.session_state.pop("given_source", None)


def _take(source: FileSource) -> None:
    st.session_state["given_source"] = source


def _take_uploads(files: list[UploadedFile]) -> None:
    uploads = Uploads(files)
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    _take(FileSource(uploads.names[0] + more, uploads.as_files))


@callback
def _take_path() -> None:
    _take(FileSource.of_path(allowed_path(st.session_state["path"])))


def choose_settings() -> ImportOptions | None:
    """None while they are incomplete or contradict each other, which is then said."""
    st.subheader("Settings", anchor=False, help="They apply to the next import.")
    with st.expander("Filters", icon=":material/filter_alt:"):
        area, filters = _area(), _period_and_types()
    with st.expander("Splitting into trajectories", icon=":material/content_cut:"):
        segmentation = _segmentation()
    try:
        options = ImportOptions(area=area(), segmentation=segmentation, **filters)
    except TrajadError as error:
        st.warning(plain(error))
        return None
    if in_force := describe(options):
        st.caption(f":orange[The next import keeps only {plain(in_force)}.]")
    return options


def settings_for_adding(data_id: str) -> ImportOptions:
    options = options_for_adding(data_id)
    own = [
        f"only {describe(options)}" if describe(options) else "",
        f"times in {options.time_zone}" if options.time_zone else "",
        f"dates {options.date_order.replace('-', ' ')}" if options.date_order else "",
        "the columns and units that you chose" if options.mapping or options.units else "",
    ]
    st.info(
        f"Only what **{plain(workspace().dataset(data_id).label)}** lacks is added, so files may overlap or "
        "come in any order. Voyages and cases continue, and the model is refreshed when that is due."
    )
    if any(own):
        st.caption(f":orange[Read as its first files were: {plain('; '.join(filter(None, own)))}.]")
    return options


def describe(options: ImportOptions) -> str:
    """The filters in a few words; empty if there are none."""
    area = options.area
    named = next((name for name, preset in PRESETS.items() if preset == area), None)
    limits = [
        f"in {named or ('the polygon' if area.polygon_wkt else 'the box')}" if area else "",
        f"from {options.start}" if options.start else "",
        f"through {options.end}" if options.end else "",
    ]
    kept = ", ".join(options.ship_types) or ("reports" if any(limits) else "")
    return " ".join(filter(None, [kept, *limits]))


def _area() -> Callable[[], Area | None]:
    """Draws the controls. The area is made later, so that a fault in it shows outside the folded panel."""
    choice = st.selectbox("Area", [_ANYWHERE, *PRESETS, _BOX, _POLYGON], key="import_area", **_KEPT)
    if choice == _BOX:
        usual = PRESETS["Gulf of Gdansk"]
        sides = {
            side: column.number_input(
                side.title(), -limit, limit, getattr(usual, side), key=f"import_{side}", **_KEPT
            )
            for column, (side, limit) in zip(
                st.columns(4, gap="xsmall"),
                {"west": 180.0, "south": 90.0, "east": 180.0, "north": 90.0}.items(),
                strict=True,
            )
        }
        return lambda: Area(**sides)
    if choice == _POLYGON:
        st.file_uploader(
            "GeoJSON, GeoPackage or zipped Shapefile", key="polygon_file", on_change=_take_polygon
        )
        return _polygon
    return lambda: PRESETS.get(choice)


def _take_polygon() -> None:
    st.session_state.pop("polygon", None)
    if upload := st.session_state["polygon_file"]:
        try:
            with Uploads([upload]).as_files() as (path,):
                st.session_state["polygon"] = polygon_area(path)
        except TrajadError as error:
            st.session_state["polygon"] = str(error)


def _polygon() -> Area:
    polygon = st.session_state.get("polygon", "Upload the polygon under Filters, or choose another area.")
    if isinstance(polygon, str):
        raise TrajadError(polygon)
    return polygon


def _period_and_types() -> dict[str, Any]:
    days = {
        name: column.date_input(
            label,
            None,
            date(1990, 1, 1),
            date(2099, 12, 31),
            key=f"import_{name}",
            format="YYYY-MM-DD",
            **_KEPT,
        )
        for column, (name, label) in zip(
            st.columns(2), {"start": "First day (UTC)", "end": "Last day"}.items(), strict=True
        )
    }
    ship_types = st.multiselect("Ship types", SHIP_TYPES, key="import_ship_types", placeholder="All", **_KEPT)
    return {name: day and day.isoformat() for name, day in days.items()} | {"ship_types": tuple(ship_types)}


def _segmentation() -> Segmentation:
    usual, columns = Segmentation().to_dict(), st.columns(2)
    chosen: dict[str, Any] = {}
    for at, (name, (label, help)) in enumerate(SEGMENTATION.items()):
        limits: dict[str, Any] = (
            {"min_value": 2} if name == "min_fixes" else {"min_value": 0.0, "format": "%g", "step": 5.0}
        )
        limits |= {"step": 0.1} if name == "min_speed_kn" else {}
        chosen[name] = columns[at % 2].number_input(
            label, value=usual[name], help=help, key=f"import_{name}", **limits, **_KEPT
        )
    return Segmentation(**chosen)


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

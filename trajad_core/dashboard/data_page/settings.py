"""The filters, and the settings that cut reports into trajectories."""

from collections.abc import Callable
from datetime import date
from typing import Any

import streamlit as st

from trajad_core.ais.areas import PRESETS, polygon_area
from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.ais.options import SEGMENTATION, Area, ImportOptions, Segmentation
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.uploads import Uploads
from trajad_core.errors import TrajadError
from trajad_core.services.datasets import options_for_adding
from trajad_core.services.opened import workspace

_ANYWHERE, _BOX, _POLYGON = "Anywhere", "A box", "A polygon from a file"
_KEPT: dict[str, Any] = {"persist_state": "session"}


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

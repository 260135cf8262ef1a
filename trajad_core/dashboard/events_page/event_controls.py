"""The Events page's choices: preset, thresholds and zones."""

from dataclasses import fields, replace
from itertools import groupby
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trajad_core.dashboard.errors import callback
from trajad_core.dashboard.events_page.event_state import (
    current_zones,
    event_settings,
    use_event_settings,
    use_zones,
)
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.uploads import drop_box
from trajad_core.errors import TrajadError
from trajad_core.events.settings import PRESETS, EventSettings
from trajad_core.events.zones import LINE_WIDTH_M, MOST_BYTES, WIDEST_M, Zone, read_zones, updated
from trajad_core.services.opened import Data

PRESET_LABELS = {"coastal": "Coastal", "open_sea": "Open sea"}
MOST_NAMED = 8


def preset_switch(data: Data) -> None:
    def switched() -> None:
        if name := st.session_state["event_preset"]:
            use_event_settings(data, PRESETS[name])

    settings = event_settings(data)
    st.session_state["event_preset"] = next((name for name in PRESETS if PRESETS[name] == settings), None)
    st.segmented_control(
        "Preset",
        list(PRESETS),
        format_func=PRESET_LABELS.__getitem__,
        key="event_preset",
        on_change=switched,
        label_visibility="collapsed",
    )


def threshold_editor(data: Data) -> None:
    settings = event_settings(data)

    @callback
    def changed(name: str) -> None:
        use_event_settings(data, replace(event_settings(data), **{name: st.session_state[f"event_{name}"]}))

    with st.popover("Thresholds", icon=":material/tune:"), st.container(width=660):
        st.caption(
            "Coastal suits shore receivers; Open sea suits satellites, with hours between reports. "
            "A change applies at once and is kept with this data set. Choose a preset to undo all changes."
        )
        groups = {
            name: list(each) for name, each in groupby(fields(EventSettings), lambda f: f.metadata["group"])
        }
        for tab, group in zip(st.tabs(list(groups)), groups.values(), strict=True):
            columns = tab.columns(2)
            for n, setting in enumerate(group):
                value = getattr(settings, setting.name)
                number: Any = type(setting.default)
                st.session_state[f"event_{setting.name}"] = number(value)
                columns[n % 2].number_input(
                    setting.metadata["label"],
                    *map(number, setting.metadata["range"]),
                    step=number(1 if number is int else 0.1 if value < 5 else 1 if value < 100 else 10),
                    format="%d" if number is int else "%g",
                    help=setting.metadata["help"],
                    key=f"event_{setting.name}",
                    on_change=changed,
                    args=(setting.name,),
                )


def zone_editor() -> None:
    zones = current_zones()

    def take(files: list[UploadedFile]) -> None:
        try:
            added = read_zones(files[0].getvalue(), st.session_state["zone_width"])
            if not st.session_state["zone_entries"]:
                added = tuple(replace(zone, report_entry=False) for zone in added)
            # Read afresh: another tab may have added zones since this one was drawn.
            use_zones(updated(current_zones(), added))
        except TrajadError as error:
            st.session_state["zone_error"] = str(error)

    with st.popover("Zones", icon=":material/pentagon:", key="zone_editor"), st.container(width=420):
        st.caption("These two apply to the next file. A zone replaces an earlier one of its name.")
        st.number_input(
            "Width of lines (m)",
            1,
            WIDEST_M,
            int(LINE_WIDTH_M),
            100,
            key="zone_width",
            help="The whole corridor along a cable or pipeline. A feature's `width_m` property overrides it.",
        )
        st.toggle(
            "Report every entry",
            True,
            key="zone_entries",
            help="Turn it off for zones that ships may cross. Only slowing and stopping are then reported.",
        )
        drop_box(
            "Add polygons or lines from a GeoJSON file",
            "zones",
            take,
            type=["geojson", "json"],
            max_upload_size=MOST_BYTES // 10**6,
        )
        if error := st.session_state.pop("zone_error", None):
            st.error(plain(error))
        if zones:
            more = f" and {len(zones) - MOST_NAMED:,} more" if len(zones) > MOST_NAMED else ""
            names = ", ".join(zone.name for zone in zones[:MOST_NAMED])
            st.caption(f"Watched in every data set: {plain(names)}{more}.")
            _remover(zones)


def _remover(zones: tuple[Zone, ...]) -> None:
    def remove() -> None:
        unwanted, st.session_state["zones_to_remove"] = st.session_state["zones_to_remove"], []
        use_zones([zone for zone in current_zones() if zone.name not in unwanted])

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        names = list(dict.fromkeys(zone.name for zone in zones))
        chosen = st.multiselect("Zones to remove", names, key="zones_to_remove", placeholder="Choose zones")
        st.button("Remove", icon=":material/delete:", on_click=remove, disabled=not chosen)

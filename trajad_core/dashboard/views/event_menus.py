"""The Events page's menus: the analyst's zones, and the data set's preset and thresholds."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trajad_core.dashboard import actions
from trajad_core.dashboard.actions import Uploads, drop_box
from trajad_core.dashboard.text import callback, plain
from trajad_core.dashboard.views.zone_logs import choose_zone
from trajad_core.errors import TrajadError
from trajad_core.events.settings import GROUPS, PRESETS
from trajad_core.motion.settings import LINE_WIDTH_M
from trajad_core.services.findings import event_settings, use_event_settings
from trajad_core.services.opened import Data
from trajad_core.services.zones import add_zones, change_zones, current_zones, put_back, remove_zones
from trajad_core.units import in_utc
from trajad_core.waters.zone_files import CLOSED_TO, MOST_BYTES, WIDEST_M, read_zones
from trajad_core.waters.zones import ROLES, Zone
from trajad_core.words import count_text

CHOSEN_ROLES = [role for role in ROLES if role != "separation"]
DATES = datetime(2000, 1, 1), datetime(2100, 1, 1)

PRESET_LABELS = {"coastal": "Coastal", "open_sea": "Open sea"}


def zone_editor() -> None:
    with st.popover("Zones", icon=":material/pentagon:", key="zone_editor"), st.container(width=440):
        with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
            st.number_input(
                "Width of lines (m)",
                *(1, WIDEST_M, int(LINE_WIDTH_M), 100),
                key="zone_width",
                help="The whole corridor along a cable or pipeline. A feature's `width_m` overrides it.",
            )
            st.selectbox(
                "Role, unless the file gives one",
                ["", *CHOSEN_ROLES],
                format_func=lambda role: ROLES.get(role, "By its shape"),
                key="zone_role",
                help="A property `role` or a chart's own tags come first. By its shape, a line is a cable "
                "and anything else a restricted area. A lane runs the way its line is drawn.",
            )
        drop_box(
            "Add a chart, or polygons, lines and points from a GIS file",
            "zones",
            _take,
            accept_multiple_files=True,
            max_upload_size=MOST_BYTES // 10**6,
            help="GeoJSON, GeoPackage, KML and others. Drop a Shapefile's parts together, or as a zip. "
            "The two settings above apply to it, and a zone replaces an earlier one of its name.",
        )
        if error := st.session_state.pop("zone_error", None):
            st.error(plain(error))
        for note in st.session_state.pop("zone_notes", ()):
            st.warning(plain(note))
        _offer_undo()
        if zones := current_zones():
            st.caption(f"Watched in every data set: {count_text(len(zones), 'zone')}.")
            actions.removable(
                {zone: zone.name for zone in sorted(zones, key=lambda zone: zone.gravity)},
                "zone",
                _key,
                _remove,
            )


def chosen_zone_editor(pieces: Sequence[Zone]) -> None:
    """For the zones of one name. Each edit applies at once."""
    zone = pieces[0]

    def saved(field: str, shown: Any, read: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
        def save(value: Any) -> None:
            # What the analyst has decided is trusted more than a chart.
            trust: dict[str, Any] = {} if field in ("name", "course_deg") else {"chart": None}
            change_zones(pieces, lambda each: replace(each, **{field: read(value)}, **trust))
            if field == "name":
                choose_zone(read(value))

        return actions.on_edit(f"zone_{field}_{_key(zone)}", shown, save, is_shared=True)

    with st.popover("Edit", key="zone_edit"), st.container(width=400):
        st.text_input("Name", zone.name, **saved("name", zone.name, lambda name: name.strip() or zone.name))
        role = CHOSEN_ROLES.index(zone.role)
        st.selectbox("Role", CHOSEN_ROLES, role, ROLES.__getitem__, **saved("role", zone.role))
        if zone.role == "restricted":
            whom = list(zone.closed_to)
            st.multiselect(
                "Closed to", CLOSED_TO, whom, placeholder="Nobody", **saved("closed_to", whom, tuple)
            )
            at_times = zone.closed_at_times
            st.toggle("Only at times", at_times, **saved("closed_at_times", at_times))
            for field, label in (
                ("closed_from", "Closed from (UTC)"),
                ("closed_until", "Closed until (UTC)"),
            ):
                time = getattr(zone, field) and getattr(zone, field).replace(tzinfo=None)
                st.datetime_input(label, time, *DATES, **saved(field, time, lambda new: new and in_utc(new)))
        elif zone.role == "lane":
            hint = "The way its line is drawn" if zone.line else "Needed to find ships that sail against it"
            course = saved("course_deg", zone.course_deg)
            st.number_input("Course (°)", 0.0, 360.0, zone.course_deg, 1.0, "%g", placeholder=hint, **course)


def _take(files: list[UploadedFile]) -> None:
    try:
        with Uploads(files).as_files() as paths:
            settings = st.session_state["zone_width"], st.session_state["zone_role"]
            added = read_zones(_without_sidecars(paths), *settings)
        earlier = set(current_zones())
        if replaced := add_zones(added):
            _losses().append((replaced, [zone for zone in current_zones() if zone not in earlier]))
        st.session_state["zone_notes"] = added.notes
    except TrajadError as error:
        st.session_state["zone_error"] = str(error)


def _losses() -> list[tuple[list[Zone], list[Zone]]]:
    """This tab's changes that can be undone: the zones that went, and those that came in their place."""
    return st.session_state.setdefault("zones_lost", [])


def _remove(*zones: Zone) -> None:
    current = set(current_zones())
    if present := [zone for zone in zones if zone in current]:
        remove_zones(present)
        _losses().append((present, []))


def _offer_undo() -> None:
    @callback
    def undo(unwanted: list[Zone]) -> None:
        if len(losses) == count:  # a double click comes here twice
            remove_zones(unwanted)
            put_back(gone)
            losses.pop()

    if not (count := len(losses := _losses())):
        return
    gone, came = losses[-1]
    what = f'the zone "{gone[0].name}"' if len(gone) == 1 else count_text(len(gone), "zone")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(plain(f"The file has replaced {what} of the same name." if came else f"Removed {what}."))
        st.button("Undo", f"undo_zones_{count}", on_click=undo, args=(came,), icon=":material/undo:")
        if came:
            st.button("Keep both", f"keep_zones_{count}", on_click=undo, args=([],))


def _without_sidecars(paths: list[Path]) -> list[Path]:
    shapefiles = {path.stem: path for path in paths if path.suffix.lower() == ".shp"}
    return [path for path in paths if shapefiles.get(path.stem, path) == path]


def _key(zone: Zone) -> str:
    return hashlib.sha256(zone.name.encode() + zone.area.wkb).hexdigest()[:16]


def preset_switch(data: Data) -> None:
    def save(name: str | None) -> None:
        if name:
            use_event_settings(data.id, PRESETS[name])

    settings = event_settings(data.id)
    saved = next((name for name in PRESETS if PRESETS[name] == settings), None)
    st.segmented_control(
        "Preset",
        list(PRESETS),
        default=saved,
        format_func=PRESET_LABELS.__getitem__,
        label_visibility="collapsed",
        **actions.on_edit("event_preset", saved, save, is_shared=True),
    )


def threshold_editor(data: Data) -> None:
    def save(name: str, value: float) -> None:
        # Read afresh: another tab may have changed other thresholds since this one was drawn.
        use_event_settings(data.id, replace(event_settings(data.id), **{name: value}))

    settings = event_settings(data.id)
    with st.popover("Thresholds", icon=":material/tune:"), st.container(width=660):
        st.caption(
            "Coastal suits shore receivers; Open sea suits satellites, with hours between reports. "
            "A change applies at once and is kept with this data set. Choose a preset to undo all changes."
        )
        for tab, group in zip(st.tabs(list(GROUPS)), GROUPS.values(), strict=True):
            columns = tab.columns(2)
            for n, setting in enumerate(group):
                number: Any = type(setting.default)
                value = number(getattr(settings, setting.name))
                columns[n % 2].number_input(
                    setting.label,
                    *map(number, setting.range),
                    value=value,
                    step=number(1 if number is int else 0.1 if value < 5 else 1 if value < 100 else 10),
                    format="%d" if number is int else "%g",
                    help=setting.help,
                    **actions.on_edit(
                        f"event_{setting.name}", value, partial(save, setting.name), is_shared=True
                    ),
                )

"""Adding and removing the analyst's zones."""

import hashlib
from dataclasses import replace
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trajad_core.dashboard import actions
from trajad_core.dashboard.text import callback, plain
from trajad_core.dashboard.uploads import Uploads, drop_box
from trajad_core.errors import TrajadError
from trajad_core.motion.settings import LINE_WIDTH_M
from trajad_core.services.zones import add_zones, current_zones, put_back, remove_zones
from trajad_core.waters.zone_files import MOST_BYTES, WIDEST_M, read_zones
from trajad_core.waters.zones import Zone
from trajad_core.words import count_text


def zone_editor() -> None:
    with st.popover("Zones", icon=":material/pentagon:", key="zone_editor"), st.container(width=440):
        with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
            st.number_input(
                "Width of lines (m)",
                *(1, WIDEST_M, int(LINE_WIDTH_M), 100),
                key="zone_width",
                help="The whole corridor along a cable or pipeline. A feature's `width_m` overrides it.",
            )
            st.toggle(
                "Report entries into areas",
                True,
                key="zone_entries",
                help="Off for areas that ships may cross: only slowing and stopping are then reported. "
                "That always holds for a line, unless its `report_entry` property is true.",
            )
        drop_box(
            "Add polygons, lines or points from a GIS file",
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
            actions.removable({zone: zone.name for zone in zones}, "zone", _key, _remove)


def _take(files: list[UploadedFile]) -> None:
    try:
        with Uploads(files).as_files() as paths:
            read = [read_zones(path, st.session_state["zone_width"]) for path in _without_sidecars(paths)]
        added = [zone for zones in read for zone in zones]
        if not st.session_state["zone_entries"]:
            added = [replace(zone, role="cable") for zone in added]
        earlier = set(current_zones())
        if replaced := add_zones(added):
            _losses().append((replaced, [zone for zone in current_zones() if zone not in earlier]))
        st.session_state["zone_notes"] = [note for zones in read for note in zones.notes]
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
    return hashlib.sha256(f"{zone.name}{zone.role}".encode() + zone.area.wkb).hexdigest()[:16]

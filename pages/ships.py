"""Any ship's past, the watch list, and who was at a place."""

import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.maps.basemap import map_and_side_panel
from trajad_core.dashboard.maps.time_bar import chosen_period, time_bar_of
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views import ship_list, ship_view, who_view
from trajad_core.dashboard.views.ship_list import search_box
from trajad_core.dashboard.views.ship_view import log_of, ship_map, time_bar_name
from trajad_core.dashboard.views.watch_list import show_why_watched, watch_button, watch_list_editor
from trajad_core.dashboard.views.who_view import spot_map
from trajad_core.services.findings import overlaps
from trajad_core.services.history import search_ships, ship_history
from trajad_core.words import position_text

FIND, WHO = "Find a ship", "Who was here?"


def searched(wanted: str) -> None:
    state.hold(view="")
    ship_list.open_only_match(wanted)


def view_chosen(view: str) -> None:
    state.hold(view="who" if view == WHO else "")
    ship_list.open_ship(None)


def spot_clicked(lat: float, lon: float) -> None:
    state.hold(view="who")
    who_view.choose_position(position_text(lat, lon, decimals=3))


def show_ship(mmsi: str) -> None:
    if mmsi.startswith("IMO ") and len(found := search_ships(mmsi, 1).filter(imo=mmsi[4:])):
        mmsi = found["mmsi"][0]
    if (history := ship_history(mmsi, st.session_state["open"]["data"])) is None:
        map_panel.info(f"No data set with times has heard of {plain(mmsi)}.")
        with map_panel:
            show_why_watched([mmsi])
            watch_button(mmsi)
        return
    period = chosen_period(time_bar_name(history.mmsi))
    with side_panel:
        ship_view.show_particulars(history)
        with st.container(), st.spinner("Looking for its meetings and cases"):
            log = ship_view.kind_filter(log_of(history).filter(overlaps(period)))
        ship_view.log_table(mmsi, log, period)
    with map_panel:
        ship_map(history, log, period)


def show_list() -> None:
    with side_panel:
        ship_list.ship_table(wanted)
    with map_panel:
        spot_map(state.require_data(), None, spot_clicked)


def show_who() -> None:
    with map_panel:
        data = state.require_data()
        if (all_time := time_bar_of(data)) is None:
            state.stop_with(
                "This data has no times, so it cannot say who was where.", "pages/data.py", "Load data"
            )
    with side_panel:
        if question := who_view.ask(all_time):
            found = who_view.answer(data, question).table
            who_view.show_summary(question, found)
            who_view.who_table(question, found)
            with toolbar:
                actions.table_downloads(found, "who_was_here", "who")
    with map_panel:
        spot_map(data, question, spot_clicked)


if mmsi := st.query_params.get("ship"):
    state.hold(view="")
view = WHO if state.held("view") else FIND
with (toolbar := st.container(horizontal=True, vertical_alignment="center")):
    st.segmented_control(
        "View",
        (FIND, WHO),
        default=view,
        required=True,
        label_visibility="collapsed",
        **actions.on_edit("ships_view", view, view_chosen),
    )
    wanted = search_box("ship_search", searched)
    if mmsi:
        st.button("All ships", on_click=ship_list.open_ship, args=(None,), icon=":material/arrow_back:")
    st.space("stretch")
    watch_list_editor()
map_panel, side_panel = map_and_side_panel()
if view == WHO:
    show_who()
elif mmsi:
    show_ship(mmsi)
else:
    show_list()

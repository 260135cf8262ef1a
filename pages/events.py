"""Named events on the map and in a table, with their thresholds and zones."""

import streamlit as st

from trajad_core.cases.review.matching import verdicts_of_events
from trajad_core.dashboard import ASSETS, state
from trajad_core.dashboard.events_page import event_controls, event_layers, event_list
from trajad_core.dashboard.events_page.event_state import current_events
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.track_layers import traffic_layers
from trajad_core.services.opened import workspace

st.html(ASSETS / "events.css")
data = state.require_data()

with (toolbar := st.container(horizontal=True, vertical_alignment="center")):
    event_controls.preset_switch(data)
    event_controls.threshold_editor(data)
    event_controls.zone_editor()
    st.space("stretch")
    of_ship = event_list.ship_filter()
with st.container(horizontal=True, wrap=False):
    map_column, side = st.container(key="map_column"), st.container(width=290)

with side:
    with st.container():
        log = current_events(data)
    events = log.table.filter(event_list.kind_filter(log), of_ship)
    st.caption(f"Berths and anchorages learnt: {len(log.stays):,}. Waiting in one is not an event.")
with toolbar:
    event_list.downloads(events)

with map_column:
    chosen = event_list.chosen_event(events)
    tracks, around = event_layers.event_tracks(data, chosen) if chosen else ([], None)
    markers = event_layers.marker_layer(event_layers.markers_of(events, data.frame))
    most = event_layers.MOST_MARKERS
    show_map(
        data.frame,
        [*traffic_layers(data, 0.5), *event_layers.area_layers(data, log), *tracks, markers],
        "event_map",
        look_at=event_list.view(data.id, around),
        width_hint=1050,
        legend=event_layers.area_legend(log),
        note=f"The map shows {most:,} of {len(events):,} events." if len(events) > most else "",
        on_click=lambda clicked: event_list.choose(clicked.get("event_id"), look=False),
    )
    if chosen:
        event_list.event_card(chosen)

if len(events):
    verdicts = verdicts_of_events(events, workspace().verdicts.standing())
    event_list.event_table(events.with_columns(verdicts["verdict"]))
elif len(log.table):
    st.info("No event matches. Tick more kinds, or clear the search.")
elif data.traffic.timed:
    st.info("No events in this data. Lower a threshold, or add zones to watch.")
else:
    st.info("Events need times, and this data has none. Load a file with times on the Data page.")

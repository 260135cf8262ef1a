"""Named events on the map and in a table, with their thresholds and zones."""

import streamlit as st

from trajad_core.cases.review.matching import verdicts_of_events
from trajad_core.dashboard import actions, state
from trajad_core.dashboard.events_page import event_controls, event_layers, event_list
from trajad_core.dashboard.events_page.zone_editor import zone_editor
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, map_and_side_panel, show_map
from trajad_core.dashboard.maps.time_bar import overlaps, time_bar_of
from trajad_core.dashboard.maps.track_layers import traffic_layers
from trajad_core.dashboard.ships_page.search import search_box
from trajad_core.events.log import RATINGS
from trajad_core.services.growing import events_of
from trajad_core.services.opened import workspace

data = state.require_data()
time_bar = time_bar_of(data)
period = time_bar.period if time_bar else None

with (toolbar := st.container(horizontal=True, vertical_alignment="center")):
    event_controls.preset_switch(data)
    event_controls.threshold_editor(data)
    zone_editor()
    st.space("stretch")
    wanted = search_box("event_search")
map_panel, side_panel = map_and_side_panel()

with side_panel, st.container(gap=None):
    with st.spinner("Looking for events"):
        log = events_of(data)
    events = event_list.searched(data, log.rated.filter(overlaps(period)), wanted)
    events = event_list.kind_filter(log, events, bool(wanted))
with toolbar:
    actions.table_downloads(events.drop(RATINGS), "events", "download")

with map_panel:
    chosen = event_list.chosen_event(events)
    tracks, around = event_layers.event_tracks(data, chosen) if chosen else ([], None)
    markers = event_layers.marker_layer(event_layers.markers_of(events, data.frame))
    most = event_layers.MOST_MARKERS
    show_map(
        data.frame,
        [*traffic_layers(data, 0.5, period), *event_layers.stay_layers(data, log), *tracks, markers],
        "event_map",
        FULL_HEIGHT,
        look_at=event_list.view(data.id, around),
        note=f"The map shows {most:,} of {len(events):,} events." if len(events) > most else "",
        on_click=lambda clicked: event_list.choose(clicked.get("event_id"), look=False),
        time_bar=time_bar,
        highlighted=[chosen["mmsi"], chosen["other_mmsi"]] if chosen else [],
        replay_from=chosen["start"] - event_layers.CONTEXT if chosen else None,
    )

if len(log.table):
    empty = "No event matches. Tick more boxes, widen the period, or clear the search."
elif data.traffic.timed:
    empty = "No events in this data. Lower a threshold, or add zones to watch."
else:
    empty = "Events need times, and this data has none. Load a file with times on the Data page."
with side_panel:
    verdicts = verdicts_of_events(events, workspace().verdicts.standing())["verdict"]
    event_list.event_table(data, events.with_columns(verdicts), (data.id, wanted, period), empty)

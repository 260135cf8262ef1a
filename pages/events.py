"""The waters: the zones with their logs, what has changed, and the rules' thresholds."""

from datetime import timedelta
from typing import Any

import polars as pl
import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.maps.basemap import map_and_side_panel
from trajad_core.dashboard.maps.time_bar import time_bar_of
from trajad_core.dashboard.paged_table import row_of
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views import event_menus, zone_logs
from trajad_core.dashboard.views.event_menus import chosen_zone_editor, zone_editor
from trajad_core.dashboard.views.zone_logs import waters_map
from trajad_core.services import waters
from trajad_core.services.findings import overlaps
from trajad_core.services.growing import events_of
from trajad_core.services.zones import far_zones, zones_of
from trajad_core.waters.trends import against_the_weeks_before

data = state.require_data()
time_bar = time_bar_of(data)
period = time_bar.period if time_bar else None

with (toolbar := st.container(horizontal=True, vertical_alignment="center")):
    zone_editor()
    event_menus.threshold_editor(data)
    event_menus.preset_switch(data)
    st.space("stretch")
    zones = [zone for zone in zones_of(data.id) if zone.role != "separation"]
    names = sorted({zone.name for zone in zones})
    name = held if (held := state.held(zone_logs.CHOSEN)) in names else None
    st.selectbox(
        "Zone",
        names,
        names.index(name) if name else None,
        placeholder="Find a zone",
        label_visibility="collapsed",
        width=260,
        **actions.on_edit("waters_zone", name, zone_logs.choose_zone),
    )
pieces, visit = [zone for zone in zones if zone.name == name], None
map_panel, side_panel = map_and_side_panel()

with side_panel:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="waters_title"):
        if pieces:
            back: dict[str, Any] = {
                "icon": ":material/arrow_back:",
                "type": "tertiary",
                "help": "Back to the whole water",
            }
            st.button("", "whole_water", on_click=zone_logs.choose_zone, args=(None,), **back)
        st.markdown(f"**{plain(name or 'The whole water')}**", width="stretch")
        if pieces:
            chosen_zone_editor(pieces)
        if actions.button("Review its cases", "review_zone"):
            st.switch_page("pages/review.py", query_params={"in": name} if name else None)
    for warning in () if pieces else far_zones():
        st.warning(plain(warning))
    if pieces:
        st.caption(pieces[0].meaning)
    with st.spinner("Looking for cases"):
        events = events_of(data)
    if time_bar:
        with st.spinner("Reading the logs"):
            logs = waters.logs_of(data)
            until = min(period.end - timedelta(seconds=1), logs.until) if period else logs.last_to_judge
            counts = waters.counts_by_day(data, until)
        latest, is_its = against_the_weeks_before(counts, until.date()), pl.col("zone").eq_missing(name)
        days = [day for day in logs.days if day <= until.date()] or [until.date()]
        logged = {waters.LOGGED_AS.get(zone.role, waters.ENTRIES) for zone in pieces or zones}
        whats = [waters.SHIPS, *sorted(logged if pieces else logged - {waters.ENTRIES}), waters.CASES]
        zone_logs.show_trends(counts.filter(is_its), latest.filter(is_its), whats, days, until)

        log = logs.visits.filter(overlaps(period, "time", "until"), is_its if pieces else True)
        with toolbar:
            actions.table_downloads(log, "visits", "download")
        if pieces:
            log = log.with_columns(id=pl.format("{}-{}", "mmsi", "time"))
            zone_logs.log_table(pieces[0], log, (data.id, name, period))
            visit = row_of(log, st.session_state.get("chosen_visit"))
        else:
            zone_logs.zone_table(zones, latest, log["zone"], until.date(), (data.id, period))
    else:
        st.info("Logs and trends need reports with times. Load a file with times on the Data page.")

with map_panel:
    waters_map(data, events, pieces, visit)

"""The events of the open data."""

import streamlit as st

from trajad_core.events.finding import EventLog
from trajad_core.services.findings import event_settings, events_of  # noqa: F401
from trajad_core.services.opened import Data
from trajad_core.services.zones import current_zones  # noqa: F401


def current_events(data: Data) -> EventLog:
    with st.spinner("Looking for events"):
        return events_of(data)

"""The events of the open data. Thresholds are kept for each data set, zones for the whole workspace."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import streamlit as st

from trajad_core.errors import TrajadError
from trajad_core.events.finding import EventLog, find_events
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.events.zones import MOST_BYTES, MOST_ZONES, Zone, read_zones, zones_to_geojson
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.workspace import found_events


def current_events(data: Data) -> EventLog:
    with st.spinner("Looking for events"):
        return events_of(data)


def events_of(data: Data) -> EventLog:
    return _events(data, event_settings(data), current_zones())


def event_settings(data: Data) -> EventSettings:
    stored = workspace().recall(f"event_settings/{data.id}", {})
    return EventSettings.from_dict(stored) if stored else default_settings(data.traffic.summary.sparse)


def use_event_settings(data: Data, settings: EventSettings) -> None:
    workspace().remember(f"event_settings/{data.id}", settings.to_dict())


def current_zones() -> tuple[Zone, ...]:
    digest = workspace().recall("zones_digest")
    return _zones(digest) if digest else ()


def use_zones(zones: Sequence[Zone]) -> None:
    text = json.dumps(zones_to_geojson(zones))
    if len(zones) > MOST_ZONES or len(text) > MOST_BYTES:  # they could not be read back
        raise TrajadError(
            f"All zones together may number {MOST_ZONES:,} and take {MOST_BYTES // 10**6} MB. "
            "Simplify the shapes, or remove the zones that are there."
        )
    workspace().remember("zones", text)
    # A rerun reads only the digest: the zones themselves may be megabytes.
    workspace().remember("zones_digest", hashlib.sha256(text.encode()).hexdigest() if zones else None)


@lru_cache(maxsize=1)
def _zones(digest: str) -> tuple[Zone, ...]:
    return read_zones(workspace().recall("zones"))


@kept(2)
def _events(data: Data, settings: EventSettings, zones: tuple[Zone, ...]) -> EventLog:
    digest = found_events.digest_of(settings, zones)
    if (log := found_events.read(workspace().events_path(data.id), digest)) is None:
        log = find_events(data.traffic, settings, zones)
        # A full disk is no reason to withhold them.
        with suppress(TrajadError), workspace().saving_events(data.id) as draft:
            found_events.write(log, digest, draft)
    return log

"""The events and cases of a data set in the workspace, worked out once for all pages and tabs."""

from contextlib import suppress

import polars as pl

from trajad_core.cases.finding import find_cases
from trajad_core.errors import TrajadError
from trajad_core.events.finding import EventLog, find_events
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.events.zones import Zone
from trajad_core.model.model import Run
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.services.zones import current_zones
from trajad_core.workspace import found_events


def events_of(data: Data) -> EventLog:
    return _events(data, event_settings(data), current_zones())


def event_settings(data: Data) -> EventSettings:
    stored = workspace().recall(f"event_settings/{data.id}", {})
    return EventSettings.from_dict(stored) if stored else default_settings(data.traffic.summary.sparse)


def use_event_settings(data: Data, settings: EventSettings) -> None:
    workspace().remember(f"event_settings/{data.id}", settings.to_dict())


def cases_of(
    data: Data, run: Run | None, detector: str | None = None, threshold: float | None = None
) -> pl.DataFrame:
    """The columns of `find_cases`, and `provisional`."""
    return _cases(data, events_of(data), run, detector, threshold, workspace().watch_list.mmsis())


@kept(2)
def _cases(
    data: Data,
    events: EventLog,
    run: Run | None,
    detector: str | None,
    threshold: float | None,
    watched: tuple[str, ...],
) -> pl.DataFrame:
    cases = find_cases(
        data.traffic,
        run,
        events,
        zones=current_zones(),
        detector=detector,
        threshold=threshold,
        watched=watched,
    )
    return cases.with_columns(provisional=False)


@kept(2)
def _events(data: Data, settings: EventSettings, zones: tuple[Zone, ...]) -> EventLog:
    digest = found_events.digest_of(settings, zones)
    if (log := found_events.read(workspace().events_path(data.id), digest)) is None:
        log = find_events(data.traffic, settings, zones)
        # A full disk is no reason to withhold them.
        with suppress(TrajadError), workspace().saving_events(data.id) as draft:
            found_events.write(log, digest, draft)
    return log

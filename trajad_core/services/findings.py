"""The events and cases of a data set in the workspace, with the analyst's settings, zones and verdicts."""

from datetime import timedelta

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.continuing import with_known_ids
from trajad_core.cases.finding import find_cases
from trajad_core.cases.listing import AnalystsWord
from trajad_core.engine import find_events
from trajad_core.events.log import EventLog
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.events.zones import Zone
from trajad_core.model.model import Run
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.services.places import record_beside
from trajad_core.services.zones import current_zones
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.workspace.known_cases import KnownCases

PROVISIONAL_FOR = timedelta(hours=3)  # after its end, by the feed's clock


def event_settings(data: Data) -> EventSettings:
    return _event_settings(data.id, data.traffic)


def use_event_settings(data: Data, settings: EventSettings) -> None:
    workspace().remember(f"event_settings/{data.id}", settings.to_dict())


def events_in(dataset_id: str, traffic: Traffic, period: Period | None) -> EventLog:
    """In one period of a data set, knowing the berths, anchorages and fairways of the days round it."""
    settings = _event_settings(dataset_id, traffic)
    return find_events(traffic, settings, current_zones(), record=record_beside(dataset_id, period, settings))


def cases_in(
    traffic: Traffic,
    run: Run | None,
    events: EventLog,
    detector: str | None = None,
    threshold: float | None = None,
) -> pl.DataFrame:
    finding = pl.element().struct
    return (
        find_cases(
            traffic,
            run,
            events,
            zones=current_zones(),
            detector=detector,
            threshold=threshold,
            word=AnalystsWord(workspace().watch_list.mmsis(), normal_rules=workspace().normal_rules.all()),
        )
        .with_columns(
            event_ids=pl.col("findings").list.eval(finding["event_id"].drop_nulls()),
            odd_trajectory_ids=pl.col("findings").list.eval(
                finding["trajectory_id"].filter(finding["event_id"].is_null())
            ),
        )
        .drop("findings")
    )


def events_of(data: Data) -> EventLog:
    """As `events_in`, worked out once for all pages and tabs."""
    return _events(data, event_settings(data), current_zones())


def cases_of(
    data: Data, run: Run | None, detector: str | None = None, threshold: float | None = None
) -> pl.DataFrame:
    """As `cases_in`, worked out once. Cases have the ids they were first found with, and `provisional`."""
    what_counts = (workspace().watch_list.mmsis(), workspace().normal_rules.all())
    latest_known = KnownCases(workspace().database).latest_number(data.id)
    is_live = workspace().recall(f"revision_to_show/{data.id}") is not None
    return _cases(data, events_of(data), run, detector, threshold, is_live, (what_counts, latest_known))


def _event_settings(dataset_id: str, traffic: Traffic) -> EventSettings:
    stored = workspace().recall(f"event_settings/{dataset_id}", {})
    return EventSettings.from_dict(stored) if stored else default_settings(traffic.summary.sparse)


@kept(2)
def _events(data: Data, settings: EventSettings, zones: tuple[Zone, ...]) -> EventLog:
    cache = workspace().events_cache(data.id, data.view, settings, zones)
    if (log := cache.open_events()) is None:
        log = find_events(data.traffic, settings, zones, record=record_beside(data.id, data.period, settings))
        cache.save_events(log)
    return log


@kept(2)
def _cases(
    data: Data,
    events: EventLog,
    run: Run | None,
    detector: str | None,
    threshold: float | None,
    is_live: bool,
    rest_of_key: object,
) -> pl.DataFrame:
    period = data.period or ALL_TIME
    known = KnownCases(workspace().database).during(data.id, period.start, period.end)
    cases = with_known_ids(cases_in(data.traffic, run, events, detector, threshold), known)
    clock = workspace().dataset(data.id).last
    return cases.with_columns(
        provisional=pl.col("end") > clock - PROVISIONAL_FOR if is_live and clock else False
    )

"""Adding to a data set, and finding the cases in what was added. Files and feeds both come this way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import polars as pl
from filelock import FileLock

from trajad_core.ais.loading import Rows
from trajad_core.ais.traffic import Traffic
from trajad_core.cases.continuing import with_known_ids
from trajad_core.model.drift import retrain_advice
from trajad_core.model.model import Run
from trajad_core.progress import Progress, part, silent
from trajad_core.services import findings, refreshing
from trajad_core.services.opened import open_data, open_run, workspace
from trajad_core.store.period import ALL_TIME, DAY, Period
from trajad_core.workspace.known_cases import KnownCases

DAYS_AT_ONCE = 14
LONGEST_EPISODE = timedelta(days=7)  # a case that has run for longer is judged on its last week
STILL_SAILING = timedelta(minutes=30)  # a trajectory that ends this near the feed's clock will go on
# Half a manoeuvre often looks odder than the whole: a trawler's first turn is not yet fishing. So in a feed
# only a strong sign is news at once, and a weaker case when it has been over for a while.
PRESSING_PRIORITY = 1.0
WEAKER_CASES_WAIT = timedelta(minutes=90)


@dataclass(frozen=True)
class SearchSize:
    """How much traffic is looked at to find the cases of a period."""

    context: timedelta  # before and after it: a ship is judged against its own passage
    most_reports: int  # more are thinned evenly in time, which bounds memory

    @property
    def reach(self) -> timedelta:
        """New reports can change a case that lies this far from them."""
        return self.context / 4


WHOLE_DAYS = SearchSize(DAY, 5_000_000)
LATEST_HOURS = SearchSize(timedelta(hours=12), 1_000_000)  # runs again and again, so it must be quick


@dataclass(frozen=True)
class Growth:
    new_reports: int
    reports: int  # in the data set now
    new_cases: int


def add(
    dataset_id: str, new: Traffic | Rows, progress: Progress = silent, other_waters: bool = False
) -> Growth:
    """Store what is new, refresh the model if that is due, and find the new cases."""
    begin_growing(dataset_id)
    progress(0, "Storing the new reports")
    added = workspace().append(dataset_id, new, other_waters)
    return Growth(added.new_reports, added.reports, search_changed_days(dataset_id, part(progress, 0.3, 1)))


def begin_growing(dataset_id: str) -> None:
    """What a data set holds before it first grows is no news, and its cases keep their ids."""
    with _one_at_a_time(dataset_id):
        refreshing.note_what_is_learnt(dataset_id)
        if workspace().recall(f"searched/{dataset_id}") is None:
            if days := workspace().dataset(dataset_id).days:
                remember_cases(dataset_id)
            _note_searched(dataset_id, days)


def remember_cases(dataset_id: str) -> None:
    """Keep the cases that the dashboard shows of a data set that has never grown, for its ships' pages."""
    data, model_id = open_data(dataset_id), refreshing.model_id_of(dataset_id)
    if data.traffic.timed and workspace().recall(f"searched/{dataset_id}") is None:
        run = open_run(data, model_id) if model_id and len(data.trajectories) else None
        tuned = run and run.model.with_tuning(*workspace().tuning(str(model_id)))
        cases = findings.cases_of(data, run, *((tuned.chosen, tuned.threshold()) if tuned else ()))
        _save(dataset_id, cases.with_columns(is_ripe=True), data.period or ALL_TIME, is_news=False)


def search_changed_days(dataset_id: str, progress: Progress = silent, before: date | None = None) -> int:
    """Find the cases of each day whose reports have changed since it was searched. Returns how many are new.

    Which days those are follows from what is stored, so a kill between storing and searching loses no case.
    A feed that is still running gives `before`, to leave out the day that it is filling.
    """
    with _one_at_a_time(dataset_id):
        if before is None:
            show_revision(dataset_id, None)
        with workspace().using(dataset_id) as store:
            store.settle()
        searched = workspace().recall(f"searched/{dataset_id}", {})
        changed = {
            day: reports
            for day, reports in sorted(workspace().dataset(dataset_id).days.items())
            if searched.get(day.isoformat()) != reports and day < (before or date.max)
        }
        if not changed:
            return 0
        refreshing.refresh_if_due(dataset_id, is_live=before is not None, progress=part(progress, 0, 0.4))
        new_cases, groups = 0, list(_neighbouring(changed))
        for done, days in enumerate(groups):
            progress(0.4 + 0.6 * done / len(groups), f"Looking for cases from {days[0]:%d %b %Y}")
            new_cases += _search(dataset_id, Period.of_days(days[0], days[-1]), WHOLE_DAYS)
            _note_searched(dataset_id, {day: changed[day] for day in days})
        return new_cases


def search_latest_hours(dataset_id: str, received: Period) -> int:
    """Find the cases in what a feed has just brought, among ships that are still under way."""
    with _one_at_a_time(dataset_id):
        refreshing.refresh_if_due(dataset_id, is_live=True)
        return _search(dataset_id, received, LATEST_HOURS, clock=received.end)


def show_revision(dataset_id: str, revision: int | None) -> None:
    """Keeps the dashboard from loading the data again at every click. With None it follows each revision."""
    workspace().remember(f"revision_to_show/{dataset_id}", revision)


def _search(dataset_id: str, changed: Period, search: SearchSize, clock: datetime | None = None) -> int:
    affected, window = changed.widened(search.reach), changed.widened(search.context)
    # A case that is still running is seen from its start, or its sentence would give too short a time.
    running = KnownCases(workspace().database).during(dataset_id, affected.start, affected.end)
    if starts := running.filter(~pl.col("withdrawn"), pl.col("count") == 1)["start"].to_list():
        earliest = max(min(starts) - search.reach, changed.start - LONGEST_EPISODE)
        window = Period(min(window.start, earliest), window.end)
    traffic = workspace().open_dataset(dataset_id, window, most_reports=search.most_reports)
    if traffic.reports.is_empty():
        return 0
    run = _assess(dataset_id, traffic, clock)
    is_outdated = run and not clock and retrain_advice(run.scores[run.model.chosen])
    if is_outdated and refreshing.refresh_if_due(dataset_id, is_live=False, traffic_has_changed=True):
        run = _assess(dataset_id, traffic, clock)
    events = findings.events_in(dataset_id, traffic, window)
    cases = findings.cases_in(traffic, run, events)
    is_ripe = pl.lit(True)
    if clock:
        is_pressing = (pl.col("priority") >= PRESSING_PRIORITY) | pl.col("watched")
        is_ripe = is_pressing | (pl.col("end") < clock - WEAKER_CASES_WAIT)
    return _save(dataset_id, cases.with_columns(is_ripe=is_ripe), affected, is_news=True)


def _assess(dataset_id: str, traffic: Traffic, clock: datetime | None) -> Run | None:
    model_id, trajectories = refreshing.model_id_of(dataset_id), traffic.trajectories
    if not (model_id and len(trajectories)):
        return None
    unfinished = (trajectories.table["end"] > clock - STILL_SAILING).to_numpy() if clock else None
    return workspace().open_model(model_id).assess(trajectories, unfinished=unfinished)


def _save(dataset_id: str, cases: pl.DataFrame, period: Period, is_news: bool) -> int:
    """Make the listed cases that touch this period the known ones, and withdraw the others in it.

    A case that is not known yet waits until it `is_ripe`.
    """
    store = KnownCases(workspace().database)
    touches = (pl.col("end") >= period.start) & (pl.col("start") < period.end)
    nearby = period.widened(LONGEST_EPISODE)
    known = store.during(dataset_id, nearby.start, nearby.end)
    listed = with_known_ids(cases.filter(pl.col("set_aside").is_null()), known)
    gone = known.filter(touches, ~pl.col("case_id").is_in(listed["case_id"].implode()))
    is_known = pl.col("case_id").is_in(known["case_id"].implode())
    return store.save(
        dataset_id, listed.filter(touches, is_known | pl.col("is_ripe")), gone["case_id"].to_list(), is_news
    )


def _neighbouring(reports_per_day: Mapping[date, int]) -> Iterator[list[date]]:
    """Days in rising order, in groups that can be searched together."""
    group: list[date] = []
    for day, reports in reports_per_day.items():
        room = WHOLE_DAYS.most_reports / 2 - sum(reports_per_day[each] for each in group)
        if group and ((day - group[0]).days >= DAYS_AT_ONCE or reports > room):
            yield group
            group = []
        group.append(day)
    yield group


def _note_searched(dataset_id: str, reports_per_day: Mapping[date, int]) -> None:
    key = f"searched/{dataset_id}"
    now = {day.isoformat(): reports for day, reports in reports_per_day.items()}
    workspace().remember(key, workspace().recall(key, {}) | now)


def _one_at_a_time(dataset_id: str) -> FileLock:
    """The dashboard and a watch may both be adding to one data set."""
    return FileLock(workspace().store(dataset_id).folder / "searching.lock")

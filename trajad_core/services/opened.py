"""Data sets and scores held in the server's memory, shared by all tabs."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from trajad_core import machine
from trajad_core.ais.loading import Traffic
from trajad_core.ais.trajectories import Trajectories
from trajad_core.computing import Results, computed_once
from trajad_core.map_frame import Frame
from trajad_core.model.model import Model, Run
from trajad_core.services.watch.health import health_of
from trajad_core.store.manifest import Manifest
from trajad_core.store.opening import open_traffic
from trajad_core.store.period import Period
from trajad_core.workspace.entries import DatasetEntry
from trajad_core.workspace.store import View, Workspace

MOST_RUNS = 4  # as many as the Compare page sets side by side
REPORTS_OPENED = 1_000_000  # of a large data set: scoring and events take about 0.7 GB for each million
WHOLE_IMPORT_REPORTS = 12_000_000  # whoever imports a file expects to see all of it
MOST_REPORTS = 30_000_000  # a period with more is thinned
MOST_HELD, MOST_REPORTS_HELD = 8, 5 * REPORTS_OPENED  # periods in memory at once
FEED_STOPPED_AFTER_S = 60  # rows that have waited this long with none after them were left by a kill
LONGEST_BEHIND_S = 60  # see `_is_current`
Work = TypeVar("Work", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Data:
    id: str
    traffic: Traffic
    results: dict[Callable, Results] = field(default_factory=dict)  # see `kept`
    revision: int = 0
    period: Period | None = None  # None is all of the data set
    is_period_chosen: bool = False  # by the analyst, and not for the data set's size
    opened_s: float = field(default_factory=time.monotonic)

    @property
    def view(self) -> View:
        return self.revision, self.period

    @property
    def trajectories(self) -> Trajectories:
        return self.traffic.trajectories

    def holds_all(self, manifest: Manifest) -> bool:
        return (self.revision, len(self.traffic.reports)) == (manifest.revision, manifest.summary.rows_kept)

    @computed_once
    def frame(self) -> Frame:
        """Where a map of this data opens."""
        reports = self.traffic.reports
        some = reports.select("lat", "lon").gather_every(1 + len(reports) // 100_000)
        return Frame.around(some["lat"].to_numpy(), some["lon"].to_numpy(), trim=0.002)

    @computed_once
    def rows(self) -> dict[str, int]:
        """Trajectory id -> table row."""
        return {id_: row for row, id_ in enumerate(self.trajectories.table["trajectory_id"])}


def kept(most: int = 1) -> Callable[[Work], Work]:
    """Keep a function's latest results. Threads that ask for the same at once wait for one of them.

    If its first argument is a `Data`, they are kept with that, and freed with it.
    """

    def decorate(work: Work) -> Work:
        shared = Results(most)

        @wraps(work)
        def keeping(*given: Any) -> Any:
            if not isinstance(data := given[0], Data):
                return shared.get(given, lambda: work(*given))
            results = data.results.get(work) or data.results.setdefault(work, Results(most))
            return results.get(given[1:], lambda: work(*given))

        return cast(Work, keeping)

    return decorate


def workspace() -> Workspace:
    return _workspace(machine.home())


@kept()
def _workspace(home: Path) -> Workspace:
    return Workspace(home)


Place = tuple[threading.Lock, list[Data]]  # for one revision, so that a growing data set does not pile up
_places: dict[tuple[str, Period | None], Place] = {}  # the one used last comes last
_choosing = threading.Lock()


def _place(data_id: str, period: Period | None) -> Place:
    """Two are always held. More are while they are small, so that analysts do not evict each other's."""

    def reports_held() -> int:
        return sum(data.traffic.reports.height for _, held in _places.values() for data in held.copy())

    with _choosing:
        place = _places[data_id, period] = _places.pop((data_id, period), (threading.Lock(), []))
        while len(_places) > MOST_HELD or (len(_places) > 2 and reports_held() > MOST_REPORTS_HELD):
            del _places[next(iter(_places))]
        return place


def open_data(data_id: str, period: Period | None = None) -> Data:
    """As it is now. Without a period: all of a small data set, and the latest days of a large one."""
    lock, held = _place(data_id, period)
    with lock:
        with workspace().using(data_id) as store:
            if (received_s := store.last_received_s()) and time.time() - received_s > FEED_STOPPED_AFTER_S:
                store.settle()
        if not (held and _is_current(held[0])):
            held.clear()
            held.append(_read(data_id, period))
        return held[0]


def add_data(traffic: Traffic, name: str, origin: str, options: Mapping[str, Any] | None = None) -> str:
    """Save a new data set. If all of it will open, it is made ready meanwhile, and is not read back."""
    if len(traffic.reports) > WHOLE_IMPORT_REPORTS:
        return workspace().add_dataset(traffic, name, origin, options)
    cleaned = replace(traffic, uncleaned=None)
    with ThreadPoolExecutor(1) as beside:
        beside.submit(lambda: cleaned.trajectories)
        entry = workspace().dataset(workspace().add_dataset(traffic, name, origin, options))
    lock, held = _place(entry.id, None)
    with lock:
        held[:] = held or [Data(entry.id, cleaned, revision=entry.revision)]
    return entry.id


def usual_period(entry: DatasetEntry) -> Period | None:
    """What opens unless the analyst chooses a period. None is all."""
    if not entry.has_grown and entry.counts["reports"] <= WHOLE_IMPORT_REPORTS:
        return None
    return entry.latest_period(REPORTS_OPENED)


def _is_current(data: Data) -> bool:
    """A feed adds reports every few seconds, which is no reason to score them all again at every click."""
    if data.revision == workspace().dataset(data.id).revision:
        return True
    is_recent = data.traffic.reports.height > 0 and time.monotonic() - data.opened_s < LONGEST_BEHIND_S
    return is_recent and health_of(data.id) is not None


def _read(data_id: str, chosen: Period | None) -> Data:
    entry = workspace().dataset(data_id)
    period = (chosen or usual_period(entry)) if entry.days else None
    with workspace().using(data_id) as store:
        revision, traffic = store.read(
            lambda manifest: (
                manifest.revision,
                open_traffic(store.folder, manifest, period, most_reports=MOST_REPORTS),
            )
        )
    traffic.trajectories  # noqa: B018 - built here, once, and not by each thread that first asks
    return Data(data_id, traffic, revision=revision, period=period, is_period_chosen=bool(chosen and period))


@kept(2)
def open_model(model_id: str) -> Model:
    """Its tuning may have changed since: see `Workspace.tuning`."""
    return workspace().open_model(model_id)


@kept(MOST_RUNS)
def open_run(data: Data, model_id: str) -> Run:
    """The model's scores for the data, computed now if it has never scored it."""
    model = open_model(model_id)
    if (scores := workspace().open_scores(data.id, model_id, data.view)) is None:
        scores = model.assess(data.trajectories).scores
        workspace().save_scores(data.id, model_id, scores, data.view)
    return Run(model, data.trajectories, scores)

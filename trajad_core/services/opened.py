"""Data sets and scores held in the server's memory, shared by all tabs. Stored ones never change."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from trajad_core import paths
from trajad_core.ais.loading import Traffic
from trajad_core.ais.trajectories import Trajectories
from trajad_core.map_frame import Frame
from trajad_core.model.model import Run
from trajad_core.workspace.store import Workspace

MOST_RUNS = 4  # as many as the Compare page sets side by side
Work = TypeVar("Work", bound=Callable[..., Any])


class Results:
    """The latest results of some work. Threads that want the same one wait for the first, and share it."""

    def __init__(self, most: int) -> None:
        self._lock = threading.Lock()
        self._slot: Callable[..., tuple[threading.Lock, list]] = lru_cache(most)(
            lambda *key: (threading.Lock(), [])
        )

    def get(self, key: tuple, work: Callable[[], Any]) -> Any:
        with self._lock:
            lock, result = self._slot(*key)
        with lock:
            if not result:
                result.append(work())
            return result[0]


@dataclass(frozen=True, eq=False)
class Data:
    id: str
    traffic: Traffic
    results: dict[Callable, Results] = field(default_factory=dict)  # see `kept`

    @property
    def trajectories(self) -> Trajectories:
        return self.traffic.trajectories

    @cached_property
    def frame(self) -> Frame:
        """Where a map of this data opens."""
        reports = self.traffic.reports
        some = reports.select("lat", "lon").gather_every(1 + len(reports) // 100_000)
        return Frame.around(some["lat"].to_numpy(), some["lon"].to_numpy(), trim=0.002)

    @cached_property
    def rows(self) -> dict[str, int]:
        """Trajectory id -> table row."""
        return {id_: row for row, id_ in enumerate(self.trajectories.table["trajectory_id"])}


def kept(most: int = 1) -> Callable[[Work], Work]:
    """Keep a function's latest results with the `Data` that is its first argument, to be freed with it."""

    def decorate(work: Work) -> Work:
        @wraps(work)
        def keeping(data: Data, *key: Any) -> Any:
            results = data.results.get(work) or data.results.setdefault(work, Results(most))
            return results.get(key, lambda: work(data, *key))

        return cast(Work, keeping)

    return decorate


def workspace() -> Workspace:
    return _workspace(paths.home())


@lru_cache(maxsize=1)
def _workspace(home: Path) -> Workspace:
    return Workspace(home)


_open = Results(2)


def open_data(data_id: str) -> Data:
    def read() -> Data:
        data = Data(data_id, workspace().open_dataset(data_id))
        data.trajectories  # noqa: B018 - built here, once, and not by each thread that first asks
        return data

    return _open.get((data_id,), read)


@kept(MOST_RUNS)
def open_run(data: Data, model_id: str) -> Run:
    """The model's scores for the data, computed now if it has never scored it."""
    model = workspace().open_model(model_id)
    if (scores := workspace().open_scores(data.id, model_id)) is None:
        scores = model.assess(data.trajectories).scores
        workspace().save_scores(data.id, model_id, scores)
    return Run(model, data.trajectories, scores)

"""Training a data set's models, and keeping the watch's model up to date.

The watch's model is the one whose odd tracks go into the ledger. Only `choose` and a refresh change it.
Training and tuning other models, or this one, does not.
"""

import secrets
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime

import numpy as np

from trajad_core.calibration.thresholds import flagged
from trajad_core.cases.review.verdicts import ANOMALY, verdicts_of
from trajad_core.errors import TrajadError
from trajad_core.model.model import FEWEST_TO_TRUST, Model
from trajad_core.model.settings import Settings
from trajad_core.model.training import FEWEST_TRAJECTORIES, train
from trajad_core.progress import Progress, part, silent
from trajad_core.services import jobs
from trajad_core.services.opened import Data, open_model, workspace
from trajad_core.store.period import Period

RECENT_DAYS = 28  # four of each weekday
DUE_AFTER_DAYS = 7
MOST_REPORTS = 5_000_000  # more are thinned: they would add time and memory, and no further habits
REFRESHED_MODELS_KEPT = 3

_one_at_a_time = threading.Lock()  # two at once would each take twice as long, and twice the memory


@dataclass(frozen=True)
class WatchModel:
    model_id: str
    detector: str
    threshold: float | None  # None is the detector's default
    share: float | None  # of its training traffic that the threshold flags
    choice: str | None  # differs with each choosing, after which the days are searched again for odd tracks
    is_analysts: bool = False  # the analyst chose this very model, so it serves its full week
    # How far the data went when it was trained or chosen: the last day, and the reports of the recent days.
    last_day: str | None = None
    reports: int = 0

    def open(self) -> Model:
        model = open_model(self.model_id)
        threshold = self.threshold
        # A detector that has changed since is refitted, and has another scale.
        if threshold is not None and self.share and _share(model, self.detector, threshold) != self.share:
            threshold = model.calibrations[self.detector].share_threshold(self.share)
        return model.with_tuning(self.detector, {} if threshold is None else {self.detector: threshold})

    def is_same_as(self, model_id: str, detector: str, threshold: float) -> bool:
        return (model_id, detector) == (self.model_id, self.detector) and threshold == self.open().threshold()


def watch_model(dataset_id: str) -> WatchModel | None:
    stored, models = workspace().recall(f"watch_model/{dataset_id}"), workspace().models()
    known = [entry.id for entry in models]
    if stored is None:  # saved by trajad 0.2, whose watch used the model last used, or else last trained
        own = [entry.id for entry in models if entry.dataset_id == dataset_id]
        used = next((id_ for id_ in (workspace().recall(f"model/{dataset_id}"), *own) if id_ in known), None)
        stored, learnt = {}, workspace().recall(f"learnt/{used}", {})
        with suppress(TrajadError):  # a damaged model is replaced by the next refresh
            if used:
                stored = asdict(_as_tuned(used)) | {
                    name: learnt.get(name, 0) for name in ("last_day", "reports")
                }
        workspace().remember(f"watch_model/{dataset_id}", stored)
    return WatchModel(**stored) if stored.get("model_id") in known else None


def model_id_of(dataset_id: str) -> str | None:
    return watch.model_id if (watch := watch_model(dataset_id)) else None


def opened_model(dataset_id: str) -> tuple[str | None, Model | None]:
    """The watch's model with its id, if it has one."""
    return (watch.model_id, watch.open()) if (watch := watch_model(dataset_id)) else (None, None)


def choose(dataset_id: str, model_id: str, detector: str | None = None, is_analysts: bool = True) -> None:
    """Make this the watch's model, at the threshold that it has now."""
    _use(
        dataset_id,
        replace(_as_tuned(model_id, detector), choice=secrets.token_hex(4), is_analysts=is_analysts),
    )
    note_what_is_learnt(dataset_id)


def confirmed_anomalies(data: Data) -> np.ndarray:
    """A mask over the trajectories, for `leave_out`."""
    verdicts = verdicts_of(data.trajectories, workspace().verdicts.standing())["verdict"]
    return (verdicts == ANOMALY).fill_null(False).to_numpy()


def _as_tuned(model_id: str, detector: str | None = None) -> WatchModel:
    chosen, tuned = workspace().tuning(model_id)
    threshold = tuned.get(detector := detector or chosen)
    share = None if threshold is None else _share(open_model(model_id), detector, threshold)
    return WatchModel(model_id, detector, threshold, share, None)


def _share(model: Model, detector: str, threshold: float) -> float:
    return float(flagged(model.calibrations[detector].real, threshold).mean())


def _use(dataset_id: str, watch: WatchModel) -> None:
    workspace().remember(f"watch_model/{dataset_id}", asdict(watch))


def refresh_note(model_id: str) -> str | None:
    """A sentence on when a model was refreshed, if it was."""
    learnt = workspace().recall(f"learnt/{model_id}")
    if not (learnt and learnt["refreshed"]):
        return None
    return (
        f"The model was refreshed on {datetime.fromisoformat(learnt['refreshed']):%d %b %Y at %H:%M} UTC, "
        f"from the traffic up to {date.fromisoformat(learnt['last_day']):%d %b %Y}."
    )


def note_what_is_learnt(dataset_id: str) -> None:
    """Before the data grows: a model that trajad did not refresh counts as knowing all that is there now."""
    watch, entry = watch_model(dataset_id), workspace().dataset(dataset_id)
    if watch and entry.days and not watch.last_day:
        recent = entry.traffic_days[-RECENT_DAYS:]
        reports = sum(entry.days[day] for day in recent)
        _use(dataset_id, replace(watch, last_day=recent[-1].isoformat(), reports=reports))


def refresh_if_due(
    dataset_id: str,
    *,
    today: date | None = None,
    traffic_has_changed: bool = False,
    progress: Progress = silent,
) -> bool:
    """Train a new model, with the settings and the tuned share of the watch's. Returns whether it did.

    A running feed says which day is `today`, as that may have no settled report yet.
    """
    note_what_is_learnt(dataset_id)
    entry, watch = workspace().dataset(dataset_id), watch_model(dataset_id)
    if entry.counts["trajectories"] < FEWEST_TO_TRUST or not entry.days:
        return False
    # The newest day may be half there, and is the one to be judged. The first two days cannot do without it.
    earlier = [day for day in entry.traffic_days if day < (today or entry.traffic_days[-1])]
    is_young = len(earlier) < 2
    days = entry.traffic_days if is_young else earlier[-RECENT_DAYS:]
    reports = sum(entry.days[day] for day in days)
    if watch:
        newer_days = sum(day.isoformat() > (watch.last_day or "") for day in days)
        is_early = (
            (traffic_has_changed and newer_days)
            or reports >= 2 * watch.reports
            or (is_young and not today and reports != watch.reports)
        )
        knows_wrong_dates = (watch.last_day or "") > entry.traffic_days[-1].isoformat()  # since taken out
        if not (newer_days >= DUE_AFTER_DAYS or knows_wrong_dates or (is_early and not watch.is_analysts)):
            return False

    with workspace().using(dataset_id) as store:
        recent = Data(dataset_id, store.open(Period.of_days(days[0], days[-1]), most_reports=MOST_REPORTS))
    trajectories, leave_out = recent.trajectories, confirmed_anomalies(recent)
    if len(trajectories) - leave_out.sum() < FEWEST_TO_TRUST:
        return False
    old = watch and watch.open()
    model = train(trajectories, old.settings if old else Settings(), progress, leave_out).model
    if old:
        same_share = {
            name: model.calibrations[name].matching(old.calibrations[name], threshold)
            for name, threshold in old.tuned.items()
        }
        model = model.with_tuning(old.chosen, same_share)
    if watch_model(dataset_id) != watch:  # the analyst has chosen another meanwhile
        return False

    name = f"{model.settings.title} on {entry.label} up to {days[-1]:%d %b %Y}"
    model_id, last_day = workspace().add_model(model, name, dataset_id), days[-1].isoformat()
    workspace().remember(
        f"learnt/{model_id}", {"last_day": last_day, "refreshed": datetime.now(UTC).isoformat()}
    )
    _use(
        dataset_id,
        replace(
            _as_tuned(model_id), choice=watch.choice if watch else None, last_day=last_day, reports=reports
        ),
    )
    if workspace().recall(f"model/{dataset_id}") in (None, watch and watch.model_id):
        workspace().remember(f"model/{dataset_id}", model_id)
    if watch:
        workspace().remember(f"successor/{dataset_id}/{watch.model_id}", model_id)
    _delete_old_refreshes(dataset_id, model_id)
    return True


def _delete_old_refreshes(dataset_id: str, newest_id: str) -> None:
    """Never one that the analyst has trained, renamed, or chosen for other data."""
    key = f"refreshed_models/{dataset_id}"
    refreshed = [[newest_id, workspace().model(newest_id).name], *workspace().recall(key, [])]
    workspace().remember(key, refreshed[:REFRESHED_MODELS_KEPT])
    in_use = {
        model_id
        for entry in workspace().datasets()
        for model_id in (workspace().recall(f"model/{entry.id}"), model_id_of(entry.id))
    }
    for entry in workspace().models():
        if [entry.id, entry.name] in refreshed[REFRESHED_MODELS_KEPT:] and entry.id not in in_use:
            workspace().delete_model(entry.id)


def train_and_save(
    data: Data,
    settings: Settings,
    progress: Progress,
    leave_out: np.ndarray | None = None,
    is_default: bool = False,
) -> str:
    """Returns the id of the new model. Only the default one becomes the watch's, and only if it has none."""
    watch_model(data.id)  # settled before there is a newer model to mistake for it
    run = train(data.trajectories, settings, part(progress, 0, 0.97), leave_out)
    progress(0.97, "Saving")
    entry = workspace().dataset(data.id)
    model = replace(run.model, segmentation=entry.options.get("segmentation", {}))
    model_id = workspace().add_model(model, f"{settings.title} on {entry.label}", data.id)
    workspace().save_scores(data.id, model_id, run.scores, data.view)
    if is_default and watch_model(data.id):  # the analyst has chosen one meanwhile
        return model_id
    workspace().remember(f"model/{data.id}", model_id)
    if is_default:
        choose(data.id, model_id, is_analysts=False)
    return model_id


def start_training(
    data: Data, settings: Settings, leave_out_confirmed: bool, is_default: bool = False
) -> jobs.Job:
    """In the background, after any training that is under way. The job's result is the model's id."""

    def work(progress: Progress) -> str:
        while not _one_at_a_time.acquire(timeout=0.1):
            progress(0, "Waiting for another training to end")
        try:
            leave_out = confirmed_anomalies(data) if leave_out_confirmed else None
            return train_and_save(data, settings, progress, leave_out, is_default)
        finally:
            _one_at_a_time.release()

    return jobs.start(work, f"default-{data.id}" if is_default else None)


def ensure_a_model(data: Data) -> None:
    """Start training the default model, unless the watch has a model or too few trajectories for one."""
    if not watch_model(data.id) and len(data.trajectories) >= FEWEST_TRAJECTORIES:
        start_training(data, Settings(), True, is_default=True)


def default_training(data_id: str) -> jobs.Job | None:
    """What `ensure_a_model` started, running or finished."""
    return jobs.find(f"default-{data_id}")

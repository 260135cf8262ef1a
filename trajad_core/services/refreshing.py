"""Keeping the model of a growing data set up to date with its recent traffic."""

from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime

from trajad_core.model.model import FEWEST_TO_TRUST
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.progress import Progress, silent
from trajad_core.services.opened import Data, workspace
from trajad_core.services.training import confirmed_anomalies
from trajad_core.store.period import Period

RECENT_DAYS = 28  # four of each weekday
DUE_AFTER_DAYS = 7
MOST_REPORTS = 5_000_000  # more are thinned: they would add time and memory, and no further habits
REFRESHED_MODELS_KEPT = 3


@dataclass(frozen=True)
class Learnt:
    """What part of a data set a model has learnt from."""

    last_day: str
    reports: int
    refreshed: str | None = None  # when trajad trained it by itself; None if the analyst did


def model_id_of(dataset_id: str) -> str | None:
    """The model last used on the data set, or else the latest one trained on it."""
    models = workspace().models()
    known = [entry.id for entry in models]
    own = [entry.id for entry in models if entry.dataset_id == dataset_id]
    return next((id_ for id_ in (workspace().recall(f"model/{dataset_id}"), *own) if id_ in known), None)


def refresh_note(model_id: str) -> str | None:
    """A sentence on when a model was refreshed, if it was."""
    learnt = _recalled(model_id)
    if not (learnt and learnt.refreshed):
        return None
    return (
        f"The model was refreshed on {datetime.fromisoformat(learnt.refreshed):%d %b %Y at %H:%M} UTC, "
        f"from the traffic up to {date.fromisoformat(learnt.last_day):%d %b %Y}."
    )


def note_what_is_learnt(dataset_id: str) -> None:
    """Before the data grows: a model that the analyst chose counts as knowing all that is there now."""
    model_id, entry = model_id_of(dataset_id), workspace().dataset(dataset_id)
    if model_id and entry.days and not _recalled(model_id):
        recent = entry.traffic_days[-RECENT_DAYS:]
        _remember(model_id, Learnt(recent[-1].isoformat(), sum(entry.days[day] for day in recent)))


def refresh_if_due(
    dataset_id: str, *, is_live: bool, traffic_has_changed: bool = False, progress: Progress = silent
) -> bool:
    """Train a new model, with the settings and the tuned share of the one in use. Returns whether it did."""
    note_what_is_learnt(dataset_id)
    entry, old_id = workspace().dataset(dataset_id), model_id_of(dataset_id)
    if entry.counts["trajectories"] < FEWEST_TO_TRUST:
        return False
    # The newest day may be half there, and is the one to be judged. The first two days cannot do without it.
    is_young = len(entry.traffic_days) <= 2
    days = entry.traffic_days if is_young else entry.traffic_days[:-1][-RECENT_DAYS:]
    reports = sum(entry.days[day] for day in days)
    if old_id and (learnt := _recalled(old_id)):
        newer_days = sum(day.isoformat() > learnt.last_day for day in days)
        if not (
            newer_days >= (1 if traffic_has_changed else DUE_AFTER_DAYS)
            or reports >= 2 * learnt.reports
            or learnt.last_day > entry.traffic_days[-1].isoformat()  # it has learnt from wrong dates
            or (is_young and not is_live and reports != learnt.reports)
        ):
            return False

    period = Period.of_days(days[0], days[-1])
    recent = Data(dataset_id, workspace().open_dataset(dataset_id, period, most_reports=MOST_REPORTS))
    trajectories, leave_out = recent.trajectories, confirmed_anomalies(recent)
    if len(trajectories) - leave_out.sum() < FEWEST_TO_TRUST:
        return False
    old = workspace().open_model(old_id) if old_id else None
    model = train(trajectories, old.settings if old else Settings(), progress, leave_out).model
    if old:
        same_share = {
            name: model.calibrations[name].matching(old.calibrations[name], threshold)
            for name, threshold in old.tuned.items()
        }
        model = model.with_tuning(old.chosen, same_share)

    name = f"{model.settings.title} on {entry.label} up to {days[-1]:%d %b %Y}"
    model_id = workspace().add_model(model, name, dataset_id)
    _remember(model_id, Learnt(days[-1].isoformat(), reports, datetime.now(UTC).isoformat()))
    workspace().remember(f"model/{dataset_id}", model_id)
    if old_id:
        workspace().remember(f"successor/{dataset_id}/{old_id}", model_id)
    _delete_old_refreshes(dataset_id, model_id)
    return True


def _delete_old_refreshes(dataset_id: str, newest_id: str) -> None:
    """Never one that the analyst has trained, renamed, or chosen for other data."""
    key = f"refreshed_models/{dataset_id}"
    refreshed = [[newest_id, workspace().model(newest_id).name], *workspace().recall(key, [])]
    workspace().remember(key, refreshed[:REFRESHED_MODELS_KEPT])
    in_use = {workspace().recall(f"model/{entry.id}") for entry in workspace().datasets()}
    for entry in workspace().models():
        if [entry.id, entry.name] in refreshed[REFRESHED_MODELS_KEPT:] and entry.id not in in_use:
            workspace().delete_model(entry.id)


def _recalled(model_id: str) -> Learnt | None:
    stored = workspace().recall(f"learnt/{model_id}")
    return Learnt(**stored) if stored else None


def _remember(model_id: str, learnt: Learnt) -> None:
    workspace().remember(f"learnt/{model_id}", asdict(learnt))

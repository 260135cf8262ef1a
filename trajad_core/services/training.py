"""Training a model for a data set in the workspace."""

import threading
from dataclasses import replace

import numpy as np

from trajad_core.model.settings import Settings
from trajad_core.model.training import FEWEST_TRAJECTORIES, train
from trajad_core.progress import Progress, part
from trajad_core.services import jobs, refreshing
from trajad_core.services.opened import Data, workspace

_one_at_a_time = threading.Lock()  # two at once would each take twice as long, and twice the memory


def train_and_save(
    data: Data,
    settings: Settings,
    progress: Progress,
    leave_out: np.ndarray | None = None,
    is_default: bool = False,
) -> str:
    """Returns the id of the new model. Only the default one becomes the watch's, and only if it has none."""
    refreshing.watch_model(data.id)  # settled before there is a newer model to mistake for it
    run = train(data.trajectories, settings, part(progress, 0, 0.97), leave_out)
    progress(0.97, "Saving")
    entry = workspace().dataset(data.id)
    model = replace(run.model, segmentation=entry.options.get("segmentation", {}))
    model_id = workspace().add_model(model, f"{settings.title} on {entry.label}", data.id)
    workspace().save_scores(data.id, model_id, run.scores, data.view)
    if is_default and refreshing.watch_model(data.id):  # the analyst has chosen one meanwhile
        return model_id
    workspace().remember(f"model/{data.id}", model_id)
    if is_default:
        refreshing.choose(data.id, model_id, is_analysts=False)
    return model_id


def start_training(
    data: Data, settings: Settings, leave_out_confirmed: bool, is_default: bool = False
) -> jobs.Job:
    """In the background, after any training that is under way. The job's result is the model's id."""

    def work(progress: Progress) -> str:
        while not _one_at_a_time.acquire(timeout=0.1):
            progress(0, "Waiting for another training to end")
        try:
            leave_out = refreshing.confirmed_anomalies(data) if leave_out_confirmed else None
            return train_and_save(data, settings, progress, leave_out, is_default)
        finally:
            _one_at_a_time.release()

    return jobs.start(work, f"default-{data.id}" if is_default else None)


def ensure_a_model(data: Data) -> None:
    """Start training the default model, unless the watch has a model or too few trajectories for one."""
    if not refreshing.watch_model(data.id) and len(data.trajectories) >= FEWEST_TRAJECTORIES:
        start_training(data, Settings(), True, is_default=True)


def default_training(data_id: str) -> jobs.Job | None:
    """What `ensure_a_model` started, running or finished."""
    return jobs.find(f"default-{data_id}")

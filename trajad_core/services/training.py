"""Training a model for a data set in the workspace."""

import threading
from dataclasses import replace

import numpy as np

from trajad_core.cases.review.matching import verdicts_of
from trajad_core.cases.review.verdicts import ANOMALY
from trajad_core.model.settings import Settings
from trajad_core.model.training import FEWEST_TRAJECTORIES, train
from trajad_core.progress import Progress, part
from trajad_core.services import jobs
from trajad_core.services.opened import Data, workspace

_one_at_a_time = threading.Lock()  # two at once would each take twice as long, and twice the memory


def confirmed_anomalies(data: Data) -> np.ndarray:
    """A mask over the trajectories, for `leave_out`."""
    verdicts = verdicts_of(data.trajectories, workspace().verdicts.standing())["verdict"]
    return (verdicts == ANOMALY).fill_null(False).to_numpy()


def train_and_save(
    data: Data, settings: Settings, progress: Progress, leave_out: np.ndarray | None = None
) -> str:
    """Returns the id of the new model, which becomes the data set's own."""
    run = train(data.trajectories, settings, part(progress, 0, 0.97), leave_out)
    progress(0.97, "Saving")
    entry = workspace().dataset(data.id)
    model = replace(run.model, segmentation=entry.options.get("segmentation", {}))
    model_id = workspace().add_model(model, f"{settings.title} on {entry.label}", data.id)
    workspace().save_scores(data.id, model_id, run.scores, data.view)
    workspace().remember(f"model/{data.id}", model_id)
    return model_id


def start_training(data: Data, settings: Settings, leave_out_confirmed: bool, job_id: str = "") -> jobs.Job:
    """In the background, after any training that is under way. The job's result is the model's id."""

    def work(progress: Progress) -> str:
        while not _one_at_a_time.acquire(timeout=0.1):
            progress(0, "Waiting for another training to end")
        try:
            leave_out = confirmed_anomalies(data) if leave_out_confirmed else None
            return train_and_save(data, settings, progress, leave_out)
        finally:
            _one_at_a_time.release()

    return jobs.start(work, job_id)


def ensure_a_model(data: Data) -> None:
    """Start training the default model, unless the data has a model or too few trajectories for one."""
    used = workspace().recall(f"model/{data.id}")
    has_one = any(entry.id == used or entry.dataset_id == data.id for entry in workspace().models())
    if not has_one and len(data.trajectories) >= FEWEST_TRAJECTORIES:
        start_training(data, Settings(), True, f"default-{data.id}")


def default_training(data_id: str) -> jobs.Job | None:
    """What `ensure_a_model` started, running or finished."""
    return jobs.find(f"default-{data_id}")

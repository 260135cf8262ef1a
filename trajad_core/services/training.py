"""Training a model for a data set in the workspace."""

from dataclasses import replace

import numpy as np

from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.progress import Progress, part
from trajad_core.services.opened import Data, workspace


def train_and_save(
    data: Data, settings: Settings, progress: Progress, leave_out: np.ndarray | None = None
) -> str:
    """Returns the id of the new model, which becomes the data set's own."""
    run = train(data.trajectories, settings, part(progress, 0, 0.97), leave_out)
    progress(0.97, "Saving")
    entry = workspace().dataset(data.id)
    model = replace(run.model, segmentation=entry.options.get("segmentation", {}))
    model_id = workspace().add_model(model, f"{settings.title} on {entry.label}", data.id)
    workspace().save_scores(data.id, model_id, run.scores)
    workspace().remember(f"model/{data.id}", model_id)
    return model_id

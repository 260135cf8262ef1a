"""The shipped samples in the workspace, and the first visit's ready-made map."""

import threading

from trajad_core.ais.loading import load
from trajad_core.dashboard.train_page.training import train_and_save
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.samples import SAMPLES
from trajad_core.services.opened import open_data, workspace

_lock = threading.RLock()


def add_sample(key: str) -> str:
    """The sample's data set, imported unless the workspace already has it."""
    with _lock:
        data_id = workspace().recall(f"sample/{key}")
        if data_id not in [entry.id for entry in workspace().datasets()]:
            sample = SAMPLES[key]
            data_id = workspace().add_dataset(load([sample.path]), sample.title, sample.origin)
            workspace().remember(f"sample/{key}", data_id)
        return data_id


def prepare_first_visit() -> None:
    """Once per workspace: import the Gdansk sample and train the default model on it."""
    with _lock:
        if not workspace().recall("visited"):
            if not workspace().models() and all(
                entry.id == workspace().recall("sample/gdansk") for entry in workspace().datasets()
            ):
                train_and_save(open_data(add_sample("gdansk")), Settings(), silent)
            workspace().remember("visited", True)

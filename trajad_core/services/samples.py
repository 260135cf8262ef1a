"""The shipped samples in the workspace, and the first visit's ready-made map."""

import threading

from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.samples import SAMPLES
from trajad_core.services.importing import read
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.training import train_and_save

_lock = threading.RLock()


def add_sample(key: str) -> str:
    """The whole sample's data set, imported unless the workspace already has it."""
    with _lock:
        data_id = workspace().recall(f"sample/{key}")
        if data_id not in [entry.id for entry in workspace().datasets()]:
            sample = SAMPLES[key]
            data_id = workspace().add_dataset(read(sample.path), sample.title, sample.origin)
            workspace().remember(f"sample/{key}", data_id)
            workspace().remember(f"chart/{data_id}", key)  # which stays, whatever is added to the data set
        return data_id


def sample_in(data_id: str | None) -> str | None:
    """The key of the sample that this data set is, if it is one."""
    return next((key for key in SAMPLES if data_id and workspace().recall(f"sample/{key}") == data_id), None)


def prepare_first_visit() -> None:
    """Once per workspace: import the Gdansk sample and train the default model on it."""
    with _lock:
        if not workspace().recall("visited"):
            only_the_sample = all(sample_in(entry.id) == "gdansk" for entry in workspace().datasets())
            if only_the_sample and not workspace().models():
                train_and_save(open_data(add_sample("gdansk")), Settings(), silent, is_default=True)
            workspace().remember("visited", True)

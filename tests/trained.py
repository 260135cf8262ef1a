"""Models for tests that need one, and are not about training."""

from unittest.mock import patch

from trajad_core.features.choices import Encoding
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.progress import silent
from trajad_core.services import models

_runs = {}


def _train_once(trajectories, settings, *rest):
    """Most tests bring the same traffic."""
    key = (settings, *trajectories.table["mmsi"], trajectories.lat.tobytes(), trajectories.time_s.tobytes())
    key += (trajectories.lon.tobytes(),)
    if key not in _runs:
        _runs[key] = train(trajectories, settings, *rest)
    return _runs[key]


def add_model(data, *detectors, encoding=Encoding(representation="dist", k=25)):  # noqa: B008
    """Saved as the Train page saves it. Returns its id."""
    with patch.object(models, "train", _train_once):
        return models.train_and_save(data, Settings(detectors or ("dbscan", "som"), encoding), silent)

"""Find odd ship behaviour in AIS tracks.

>>> import trajad_core as trajad
>>> traffic = trajad.read("march/")
>>> model = trajad.fit(traffic)
>>> cases = trajad.find_cases("tomorrow.csv", model)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trajad_core.errors import TrajadError

if TYPE_CHECKING:
    from trajad_core.features.transformer import Representation
    from trajad_core.front_door import find_cases, find_events, fit, load_model, read, score, who

__version__ = "0.2.0"
__all__ = [
    "Representation",
    "TrajadError",
    "find_cases",
    "find_events",
    "fit",
    "load_model",
    "read",
    "score",
    "who",
]


def __getattr__(name: str) -> Any:
    """The front door loads on first use, so that `trajad --help` need not wait for it."""
    if name == "Representation":  # apart, as scikit-learn takes a second
        return import_module("trajad_core.features.transformer").Representation
    if name in __all__:
        return getattr(import_module("trajad_core.front_door"), name)
    raise AttributeError(f"module 'trajad_core' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

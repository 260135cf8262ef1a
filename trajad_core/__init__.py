"""Find odd ship behaviour in AIS tracks.

>>> import trajad_core as trajad
>>> traffic = trajad.read("march/")
>>> model = trajad.fit(traffic)
>>> cases = trajad.find_cases("tomorrow.csv", model)
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, cast

from trajad_core.errors import TrajadError

if TYPE_CHECKING:
    from trajad_core.features.transformer import Representation
    from trajad_core.front_door import (
        analysts,
        data,
        find_cases,
        find_events,
        fit,
        load_model,
        read,
        score,
        who,
    )

__version__ = "0.3.0"
__all__ = [
    "Representation",
    "TrajadError",
    "analysts",
    "data",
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


class _Moved:
    """Keeps the import paths of earlier manuals working: each takes its names from its successor."""

    successors: ClassVar = {
        f"trajad_core.{old}": f"trajad_core.{new}"
        for old, new in {
            "batch": "store",
            "batch.batching": "store.work",
            "batch.events": "services.cases",
            "batch.importing": "store.archive",
            "batch.scoring": "services.cases",
            "events.finding": "engine",
            "events.record": "waters.record",
            "events.zones": "waters.zone_files",
        }.items()
    }

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, cast(Any, self), is_package=True) if name in self.successors else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(getattr, import_module(self.successors[module.__name__]))


sys.meta_path.append(_Moved())

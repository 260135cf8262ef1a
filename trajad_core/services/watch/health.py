"""Whether a feed is filling a data set, and how it is doing. Any program may ask."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from trajad_core import machine
from trajad_core.errors import TrajadError
from trajad_core.saving import Damaged, read_checked, write_checked

GONE_AFTER_S = 20.0  # a running feed tells its health every few seconds


@dataclass(frozen=True)
class Health:
    source: str
    messages: int
    messages_per_s: float
    unreadable: int
    silent_s: float  # since anything but junk came
    clock_s: float | None  # the time of the latest report
    is_connected: bool
    notices: list[str]
    is_learning: bool = False  # it has no model yet
    told_s: float = field(default_factory=time.time)


_own_feeds: dict[str, Health | None] = {}  # so that the dashboard sees its own feeds when the disk is full


def tell_health(dataset_id: str, health: Health | None) -> None:
    """None when the feed stops. In a file of its own, as the workspace's database may be locked."""
    _own_feeds[dataset_id] = health
    with suppress(TrajadError):
        write_checked(_health_file(dataset_id), json.dumps(health and asdict(health)).encode())


def health_of(dataset_id: str) -> Health | None:
    """None unless a feed into this data set is running."""
    if not (health := _own_feeds.get(dataset_id)):
        with suppress(OSError, Damaged):
            stored = json.loads(read_checked(_health_file(dataset_id)))
            health = stored and Health(**stored)
    return health if health and abs(time.time() - health.told_s) < GONE_AFTER_S else None


def _health_file(dataset_id: str) -> Path:
    return machine.home() / "datasets" / dataset_id / "health"

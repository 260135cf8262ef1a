"""What a watch has done so far, and its feed's health, which the dashboard reads from any process."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from trajad_core.ais.loading import Rows
from trajad_core.ais.summary import Summary
from trajad_core.model.model import FEWEST_TO_TRUST
from trajad_core.services.opened import workspace
from trajad_core.services.refreshing import model_id_of

STILL_LEARNING = (
    f"Still learning these waters. Until {FEWEST_TO_TRUST} trajectories have been seen, "
    "only the rules that need no history are run."
)
NOTICES_KEPT = 20
GONE_AFTER_S = 20.0  # a running feed tells its health every few seconds


@dataclass
class Status:
    dataset_id: str
    tell: Callable[[str], None]  # takes each notice as it comes
    own_files: tuple[Path, ...] = ()  # that the watch writes, and so must not read
    summary: Summary = field(default_factory=Summary)  # of all that was read
    new_cases: int = 0
    notices: list[str] = field(default_factory=list)
    model_id: str | None = None
    is_learning: bool = False

    def receive(self, rows: Rows) -> None:
        """When this returns, the rows outlast a kill."""
        with workspace().using(self.dataset_id) as store:
            store.receive(rows)
        self.summary.add(rows.summary)
        self.summary.rows_kept += len(rows.kept)

    def notice(self, text: str) -> None:
        self.notices = [*self.notices, text][-NOTICES_KEPT:]
        self.tell(text)

    def note_model(self) -> None:
        """Says which model the alerts come from, at first and whenever that changes."""
        model_id = model_id_of(self.dataset_id)
        is_first = not (self.is_learning or self.model_id)
        if is_first or model_id != self.model_id:
            self.model_id, self.is_learning = model_id, model_id is None
            if model_id is None:
                self.notice(STILL_LEARNING)
            else:
                name, notes = workspace().model(model_id).name, workspace().open_model(model_id).notes
                self.notice(" ".join([f'Odd tracks are judged by the model "{name}".', *notes]))


@dataclass(frozen=True)
class Health:
    source: str
    messages: int
    messages_per_s: float
    unreadable: int
    silent_s: float  # since anything came
    clock_s: float | None  # the time of the latest report
    is_learning: bool
    notice: str | None  # the latest
    told_s: float = field(default_factory=time.time)


def tell_health(dataset_id: str, health: Health | None) -> None:
    """None when the feed stops."""
    workspace().remember(f"feed/{dataset_id}", health and asdict(health))


def health_of(dataset_id: str) -> Health | None:
    """None unless a feed into this data set is running."""
    stored = workspace().recall(f"feed/{dataset_id}")
    return Health(**stored) if stored and time.time() - stored["told_s"] < GONE_AFTER_S else None

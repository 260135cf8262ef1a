"""What a watch has done so far, and how it gets past a trouble."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from trajad_core.ais.loading import Rows
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.model.model import FEWEST_TO_TRUST
from trajad_core.saving import may_pass
from trajad_core.services import growing
from trajad_core.services.datasets import damage_notice, retention_notice
from trajad_core.services.models import model_id_of
from trajad_core.services.opened import workspace
from trajad_core.store import retention
from trajad_core.store.store import account_of
from trajad_core.words import count_text

STILL_LEARNING = (
    f"Still learning these waters. Until {FEWEST_TO_TRUST} trajectories have been seen, "
    "only the rules that need no history are run."
)
NOTICES_KEPT = 20
RETRY_S, PATIENCE_S = 1.0, 60.0  # with work that a watch cannot begin or end without


@dataclass
class Status:
    dataset_id: str
    tell: Callable[[str], None]  # takes each notice as it comes
    own_files: tuple[Path, ...] = ()  # that the watch writes, and so must not read
    summary: Summary = field(default_factory=Summary)  # of all that was read
    new_cases: int = 0
    notices: list[str] = field(default_factory=list)
    standing_notice: str | None = None  # the latest that does not pass by itself
    no_connection: str | None = None  # why a feed's source cannot be reached
    model_id: str | None = None
    is_learning: bool = False
    failing: dict[str, Exception] = field(default_factory=dict)  # see `surviving`

    def __post_init__(self) -> None:
        # Held from here on, so that storing never waits for the workspace's database.
        self.store = workspace().store(self.dataset_id)
        # Cleaning whole days and judging them each take gigabytes on a crowded sea, so they take turns.
        self.working_on_days = threading.Lock()
        self._name = workspace().dataset(self.dataset_id).name
        self._at_start = self.store.manifest
        self._told_damage, self._is_asking = workspace().recall(f"damage_told/{self.dataset_id}", []), False

    def receive(self, rows: Rows, other_waters: bool = True) -> None:
        """When this returns, the rows outlast a kill."""
        self.store.receive(rows, other_waters)
        self.summary.add(rows.summary)

    def account(self) -> Summary:
        """What became of all that was read. `rows_kept` are the new reports."""
        return account_of(self.summary, self._at_start.summary, self.store.manifest.summary)

    @contextmanager
    def surviving(self, doing: str) -> Iterator[None]:
        """For work that will be tried again. Its failure is said once, and so is its return."""
        try:
            yield
        except Exception as error:  # also a fault of trajad's own: the reports must go on being stored
            if not self.store.folder.exists():
                raise TrajadError(f'The data set "{self._name}" has been deleted.') from error
            if doing not in self.failing:
                logging.getLogger(__name__).debug(doing, exc_info=True)
                self.passing_notice(_failure_text(doing, error))
            self.failing[doing] = error
        else:
            if self.failing.pop(doing, None):
                self.passing_notice(f"{doing} works again.")

    def insist(self, doing: str, work: Callable[[], object]) -> None:
        """Wait a while for a full disk or a lock to pass, and then raise its error."""
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            try:
                work()
            except (TrajadError, OSError) as error:
                if not may_pass(error) or time.monotonic() > deadline_s:
                    raise
                with self.surviving(doing):
                    raise
                time.sleep(RETRY_S)
            else:
                with self.surviving(doing):
                    return

    def search_changed_days(self) -> None:
        self.count_new_cases(growing.search_changed_days(self.dataset_id))

    def count_new_cases(self, count: int) -> None:
        self.new_cases += count
        if count:
            self.tell(f"Found {count_text(count, 'new case')}.")

    def note_data(self) -> None:
        """Says when the data set has been mended, and when it begins to hold old days back."""
        manifest = self.store.manifest
        if manifest.damage and manifest.damage[-1:] != self._told_damage:
            self._told_damage = manifest.damage[-1:]
            self.notice(damage_notice(manifest))
            with suppress(TrajadError):  # then the next watch says it again
                workspace().remember(f"damage_told/{self.dataset_id}", self._told_damage)
        question = retention_notice(self._name, manifest)
        if question and not self._is_asking:
            self.notice(question)
        self._is_asking = bool(question)

    def new_question(self) -> str | None:
        """Whether to delete old days, if what this watch has added asks that."""
        manifest = self.store.manifest
        is_new = set(retention.days_in_doubt(manifest)) - set(self._at_start.traffic_days)
        return retention_notice(self._name, manifest) if is_new else None

    def note_connection(self, trouble: str | None) -> None:
        if trouble and not self.no_connection:
            self.passing_notice(trouble)
        elif self.no_connection and not trouble:
            self.passing_notice("The connection is back.")
        self.no_connection = trouble

    def present_notices(self) -> list[str]:
        """Those that are still true."""
        failures = (_failure_text(*each) for each in self.failing.copy().items())
        learning = STILL_LEARNING if self.is_learning else None
        return list(
            filter(None, dict.fromkeys([self.no_connection, *failures, learning, self.standing_notice]))
        )

    def notice(self, text: str) -> None:
        self.standing_notice = text
        self.passing_notice(text)

    def passing_notice(self, text: str) -> None:
        """For the log and the summary. The live view shows such a trouble only while it lasts."""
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


def _failure_text(doing: str, error: Exception) -> str:
    return f"{doing} has failed, and is tried again until it works. {error}"

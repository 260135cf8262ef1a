"""Each case that is new, raised or withdrawn goes once to the alerts file and to the webhook.

For each of the two, the ledger keeps the number of the last log entry delivered. An alert waits there until
it is delivered, so neither a restart nor a webhook that is down loses one.
"""

import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, urlencode, urlsplit

import urllib3
from filelock import FileLock

from trajad_core.cases.changes import NEW
from trajad_core.errors import TrajadError
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.tables import check_writable
from trajad_core.words import count_text, ship_label

LOOK_S = 0.5  # between looks for new cases
WEBHOOK_WAIT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 300.0
LAST_TRIES_S = 15.0  # at the end of a watch; what is left then goes out with the next one
DASHBOARD_URL = "http://127.0.0.1:8501"  # where links lead, unless TRAJAD_URL says otherwise
TAIL_BYTES = 1 << 16  # holds the last alert of a file


class Recipient(Protocol):
    title: str  # in notices
    address: str

    def send(self, alert: dict[str, Any]) -> None:
        """Raises OSError unless the alert has arrived."""


class AlertsFile:
    def __init__(self, path: Path) -> None:
        self.path = check_writable(path, ())
        self.title, self.address = f'The alerts file "{path}"', str(path.resolve())
        self.path.touch()  # for those who follow it

    def send(self, alert: dict[str, Any]) -> None:
        with self.path.open("ab+") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            tail = file.read()
            whole, _, cut_off = tail.rpartition(b"\n")
            line = json.dumps(alert).encode()
            # A kill, or a full disk, may have come after part or all of this alert was written.
            this_alert = line[: line.index(b', "mmsi"')]
            if whole.rpartition(b"\n")[2].startswith(this_alert):
                return
            if cut_off and (this_alert.startswith(cut_off) or cut_off.startswith(this_alert)):
                file.truncate(start + len(tail) - len(cut_off))
            elif cut_off:
                line = b"\n" + line
            file.write(line + b"\n")
            file.flush()
            os.fsync(file.fileno())


class Webhook:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_web_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web_address = False
        if not is_web_address:
            raise TrajadError(
                "The webhook is not a web address. Give one such as https://example.org/alerts."
            )
        # Only the host is ever shown: the rest of a webhook's address is often its secret.
        self.title, self.address = f"The webhook at {parts.hostname}", url

    def send(self, alert: dict[str, Any]) -> None:
        try:
            # No proxy and no redirect: the alert goes to the address given and to no other.
            answer = urllib3.request(
                "POST",
                self.address,
                json=alert,
                headers={"Idempotency-Key": quote(alert["alert_id"])},
                timeout=WEBHOOK_WAIT_S,
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise OSError("it does not answer") from error
        answer.close()
        if not 200 <= answer.status < 300:
            raise OSError(f"it answered with status {answer.status}")


class Courier:
    """Brings the alerts of one data set to one recipient, from its first watch of that data set on."""

    def __init__(self, dataset_id: str, recipient: Recipient, notice: Callable[[str], None]) -> None:
        self.dataset_id, self.recipient, self.notice = dataset_id, recipient, notice
        digest = hashlib.sha256(recipient.address.encode()).hexdigest()[:16]
        self.key, self.ledger = f"delivered/{digest}", ledger_of(dataset_id)
        self.lock = FileLock(workspace().folder / f".alerts-{dataset_id}-{digest}.lock")
        if self.ledger.note(self.key) is None:
            latest = self.ledger.latest_number()
            self.ledger.set_note(self.key, {"since": latest, "up_to": latest})

    def _delivered(self) -> dict[str, int]:
        """A ledger that was begun anew after damage has no note, and alerts only what came since."""
        return self.ledger.note(self.key, {"since": 0, "up_to": 0})

    def waiting(self) -> list[tuple[int, dict[str, Any]]]:
        delivered = self._delivered()
        return self.ledger.alerts_after(delivered["up_to"], delivered["since"])

    def run(self, ending: threading.Event) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            is_last = ending.is_set()
            try:
                self._send_waiting()
            except (OSError, TrajadError) as error:
                if retry_s == FIRST_RETRY_S:
                    self.notice(f"{self.recipient.title} took no alert: {error}. Trying again until it does.")
                time.sleep(FIRST_RETRY_S) if is_last else ending.wait(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
                continue
            if is_last:
                return
            retry_s = FIRST_RETRY_S
            ending.wait(LOOK_S)

    def _send_waiting(self) -> None:
        with self.lock:  # two watches may serve one recipient
            for number, logged in self.waiting():
                self.recipient.send(alert_of(self.dataset_id, number, logged))
                self.ledger.set_note(self.key, self._delivered() | {"up_to": number})


def alert_of(dataset_id: str, number: int, logged: dict[str, Any]) -> dict[str, Any]:
    """The columns of `trajad cases`, what has changed and why, a line for a person, and a link."""
    case_id, change = logged["case_id"], logged["change"]
    text = f"{change.capitalize()}: {ship_label(logged['name'], str(logged['mmsi']))}. {logged['sentence']}"
    # A case is often raised for the very finding that its sentence now tells.
    if change != NEW and logged["reason"].rpartition(": ")[2].partition(" for ")[0] not in text:
        text += f" {logged['reason']}"
    query = urlencode({"data": dataset_id, "case": case_id})
    link = f"{os.environ.get('TRAJAD_URL', DASHBOARD_URL).rstrip('/')}/review?{query}"
    # The file finds a half-written alert again by what stands before "mmsi".
    first = {"case_id": case_id, "alert_id": f"{case_id}/{number}", "mmsi": logged["mmsi"]}
    return first | logged | {"text": " ".join(text.split()), "link": link}


@contextmanager
def delivering(
    dataset_id: str, recipients: Sequence[Recipient], notice: Callable[[str], None]
) -> Iterator[None]:
    """Each recipient has a thread, so that a slow one holds up neither the feed nor the other."""
    couriers = [Courier(dataset_id, recipient, notice) for recipient in recipients]
    ending = threading.Event()
    threads = [threading.Thread(target=each.run, args=(ending,), daemon=True) for each in couriers]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        ending.set()
        deadline_s = time.monotonic() + LAST_TRIES_S
        for thread, courier in zip(threads, couriers, strict=True):
            thread.join(max(deadline_s - time.monotonic(), 0))
            if thread.is_alive() and (left := len(courier.waiting())):
                notice(f"{courier.recipient.title} is owed {count_text(left, 'alert')}: watch again to send.")

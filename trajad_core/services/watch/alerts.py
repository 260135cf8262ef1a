"""Each case that is new, raised or withdrawn goes once to each recipient.

For each recipient, the ledger notes how far delivery has come. An alert waits there until it is delivered,
so neither a restart, nor a recipient that is down, nor a corrected address loses one.
"""

import hashlib
import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, unquote, urlencode, urlsplit

import urllib3
from filelock import FileLock
from urllib3.exceptions import HTTPError, InvalidHeader, SSLError

from trajad_core.cases.changes import NEW
from trajad_core.errors import TrajadError
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.tables import check_writable
from trajad_core.words import count_text, ship_label
from trajad_core.workspace.analysts import dashboard_link
from trajad_core.workspace.ledger import DELIVERED, Delivery, Ledger

ANSWER_WAIT_S = 10.0
TAIL_BYTES = 1 << 16  # holds the last alert of a file
REFUSING_STATUSES = (400, 413, 415, 422)  # these are about the alert, and the others about the webhook

LOOK_S = 0.5  # between looks for new cases
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 300.0
MOST_TRIES_IN_FRONT = 6  # about half a minute; then the alerts behind this one get their turn
LAST_TRIES_S = 15.0  # at the end of a watch; what is left then goes out with the next one


class Refused(OSError):
    """The recipient will not take this alert, but may take the next."""


class Busy(OSError):
    """The recipient has asked for a pause."""

    def __init__(self, cause: str, wait_s: float) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class Recipient(Protocol):
    title: str  # in notices and in the ledger, so without the secret that an address often holds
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
        self.title, self.address = f"The webhook at {parts.hostname}", url
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
        self._headers = urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")

    def send(self, alert: dict[str, Any]) -> None:
        try:
            # No proxy and no redirect: the alert goes to the address given and to no other.
            answer = urllib3.request(
                "POST",
                self.address,
                json=alert,
                headers=self._headers | {"Idempotency-Key": quote(alert["alert_id"])},
                timeout=ANSWER_WAIT_S,
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except SSLError as error:
            if fault := getattr(error.args[0], "verify_message", None):
                raise OSError(f"its certificate is not trusted ({fault.rstrip('.')})") from error
            raise OSError("it makes no secure connection") from error
        except HTTPError as error:
            raise OSError("it does not answer") from error
        answer.close()
        if 200 <= answer.status < 300:
            return
        cause = f"it answered with status {answer.status}"
        with suppress(InvalidHeader):
            if wait_s := urllib3.Retry().get_retry_after(answer):
                raise Busy(cause, wait_s)
        raise Refused(cause) if answer.status in REFUSING_STATUSES else OSError(cause)


class Messenger:
    """Any service that Apprise knows. It gets the line for a person, and the link."""

    def __init__(self, url: str) -> None:
        import apprise  # it takes a second to load, and most watches have no use for it

        # No logo, as chat clients would fetch it from Apprise's site.
        sender = apprise.AppriseAsset(
            app_id="trajad",
            app_desc="trajad",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
        )
        self._services = apprise.Apprise(asset=sender)
        if not self._services.add(url) or len(self._services) != 1:
            raise TrajadError(
                "That is not the address of one service to notify. Give one such as "
                "slack://TOKEN_A/TOKEN_B/TOKEN_C, mailtos://USER:PASSWORD@example.org or ntfys://HOST/TOPIC."
            )
        self.title, self.address = f"The {self._services[0].service_name} service", url

    def send(self, alert: dict[str, Any]) -> None:
        from apprise.conversion import convert_between

        title, body, format_ = alert["title"], f"{alert['text']}\n{alert['link']}", "text"
        if self._services[0].notify_format == "markdown":
            # Apprise would escape the link too, and leave a ship's name in the title as markup.
            text = convert_between("text", "markdown", alert["text"])
            title, body, format_ = "", f"{text}\n\n[Open in trajad]({alert['link']})", "markdown"
        with self._services.notify(body, title, body_format=format_) as result:
            if not result:
                causes = (entry.message.rstrip(".") for entry in result.logs())
                raise OSError(next(causes, "it does not answer"))


class Courier:
    """Brings the alerts of one data set to one recipient, from its first watch of that data set on."""

    def __init__(self, dataset_id: str, recipient: Recipient, notice: Callable[[str], None]) -> None:
        self.dataset_id, self.recipient, self.notice = dataset_id, recipient, notice
        digest = hashlib.sha256(recipient.address.encode()).hexdigest()[:16]
        self.key, self.ledger = DELIVERED + digest, ledger_of(dataset_id)
        self._lock = FileLock(workspace().folder / f".alerts-{dataset_id}-{digest}.lock")
        self._tries: Counter[int] = Counter()
        self._has_told_trouble = False

    def delivery(self) -> Delivery:
        return Delivery(**self.ledger.note(self.key, {}))

    def run(self, ending: threading.Event) -> None:
        retry_s, try_all_at_s = FIRST_RETRY_S, 0.0
        while True:
            is_last, is_trying_all = ending.is_set(), time.monotonic() >= try_all_at_s
            try:
                with self._lock:  # two watches may serve one recipient
                    self._send_owed(is_trying_all)
            except (OSError, TrajadError) as error:
                self._tell_trouble(error)
                if isinstance(error, Busy):
                    time.sleep(error.wait_s)
                else:
                    time.sleep(FIRST_RETRY_S) if is_last else ending.wait(retry_s)
                retry_s, try_all_at_s = min(2 * retry_s, LONGEST_RETRY_S), 0.0
                continue
            if is_last:
                return
            if is_trying_all:
                retry_s, try_all_at_s = FIRST_RETRY_S, time.monotonic() + LONGEST_RETRY_S
            ending.wait(LOOK_S)

    def _send_owed(self, with_passed_over: bool) -> None:
        """In order. Raises the error of an alert that the others should wait for."""
        delivery = self.delivery()
        for number, logged in delivery.owed(self.ledger):
            if number in delivery.passed_over and not with_passed_over:
                continue
            others, up_to = [n for n in delivery.passed_over if n != number], max(delivery.up_to, number)
            try:
                self.recipient.send(alert_of(self.dataset_id, number, logged))
            except OSError as error:
                self._tell_trouble(error)
                delivery = self._note(replace(delivery, trouble=f"{self.recipient.title}: {error}."))
                self._tries[number] += 1
                has_had_its_turn = (
                    number in delivery.passed_over or self._tries[number] >= MOST_TRIES_IN_FRONT
                )
                if isinstance(error, Busy) or not (has_had_its_turn or isinstance(error, Refused)):
                    raise
                delivery = self._note(replace(delivery, up_to=up_to, passed_over=sorted([*others, number])))
            else:
                trouble = delivery.trouble if others else None
                delivery = self._note(Delivery(delivery.since, up_to, others, trouble))
                if self._has_told_trouble and not others:
                    self._has_told_trouble = False
                    self.notice(f"{self.recipient.title} takes alerts again.")

    def _note(self, delivery: Delivery) -> Delivery:
        self.ledger.set_note(self.key, asdict(delivery))
        return delivery

    def _tell_trouble(self, error: Exception) -> None:
        if not self._has_told_trouble:
            self._has_told_trouble = True
            self.notice(f"{self.recipient.title} did not take an alert: {error}. It will be sent again.")


def alert_of(dataset_id: str, number: int, logged: dict[str, Any]) -> dict[str, Any]:
    """The columns of `trajad cases`, what has changed and why, a line for a person, and a link."""
    case_id, change = logged["case_id"], logged["change"]
    title = " ".join(f"{change.capitalize()}: {ship_label(logged['name'], logged['mmsi'])}".split())
    if logged.get("watch_list"):
        title += f", on {logged['watch_list']}"
    text = f"{title}. {logged['sentence']}"
    # A case is often raised for the very finding that its sentence now tells.
    if change != NEW and logged["reason"].rpartition(": ")[2].partition(" for ")[0] not in text:
        text += f" {logged['reason']}"
    query = urlencode({"data": dataset_id, "case": case_id})
    # The file finds a half-written alert again by what stands before "mmsi".
    first = {"case_id": case_id, "alert_id": f"{case_id}/{number}", "mmsi": logged["mmsi"]}
    return (
        first
        | logged
        | {"title": title, "text": " ".join(text.split()), "link": dashboard_link(f"/review?{query}")}
    )


def send_test(recipient: Recipient) -> None:
    text = "A test from trajad. Alerts will arrive like this one."
    try:
        recipient.send({"title": "Test", "text": text, "link": dashboard_link("/review")})
    except OSError as error:
        raise TrajadError(f"{recipient.title} did not take the test: {error}.") from error


def undelivered(dataset_id: str) -> dict[str, str]:
    """A sentence for each recipient in trouble, by the key that `give_up` takes."""
    ledger = ledger_of(dataset_id)
    return {
        key: f"{count_text(count, 'alert')} not delivered. {delivery.trouble}"
        for key, delivery in _in_trouble(ledger).items()
        if (count := len(delivery.owed(ledger)))
    }


def give_up(dataset_id: str, key: str) -> None:
    """Owe this recipient nothing that has been logged so far."""
    ledger = ledger_of(dataset_id)
    ledger.set_note(key, asdict(Delivery(latest := ledger.latest_number(), latest)))


def _in_trouble(ledger: Ledger) -> dict[str, Delivery]:
    return {key: Delivery(**note) for key, note in ledger.notes(DELIVERED).items() if note.get("trouble")}


def _begin(ledger: Ledger, keys: Sequence[str]) -> None:
    """A new recipient takes over what is owed to those that failed, and that the watch no longer names."""
    if not (new := [key for key in keys if ledger.note(key) is None]):
        return
    replaced = {key: each for key, each in _in_trouble(ledger).items() if key not in keys}
    earlier = [Delivery(latest := ledger.latest_number(), latest), *replaced.values()]
    start = Delivery(
        since=min(each.since for each in earlier),
        up_to=min(each.up_to for each in earlier),
        passed_over=sorted({number for each in earlier for number in each.passed_over}),
    )
    for key in new:
        ledger.set_note(key, asdict(start))
    for key, delivery in replaced.items():  # it keeps its place, as another watch may still serve it
        ledger.set_note(key, asdict(replace(delivery, trouble=None)))


@contextmanager
def delivering(
    dataset_id: str, recipients: Sequence[Recipient], notice: Callable[[str], None]
) -> Iterator[None]:
    """Each recipient has a thread, so that a slow one holds up neither the feed nor the others."""
    couriers = [Courier(dataset_id, recipient, notice) for recipient in recipients]
    _begin(ledger := ledger_of(dataset_id), [courier.key for courier in couriers])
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
            if left := len(courier.delivery().owed(ledger)):
                notice(f"{courier.recipient.title} is owed {count_text(left, 'alert')}: watch again to send.")

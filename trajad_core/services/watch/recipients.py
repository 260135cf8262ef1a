"""Where alerts go: a file, a webhook, or people by chat, mail or phone."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, unquote, urlsplit

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, SSLError

from trajad_core.errors import TrajadError
from trajad_core.tables import check_writable

ANSWER_WAIT_S = 10.0
TAIL_BYTES = 1 << 16  # holds the last alert of a file
REFUSING_STATUSES = (400, 413, 415, 422)  # these are about the alert, and the others about the webhook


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

"""Who may sign in to a shared dashboard. Each has a personal token, of which only a hash is stored.

They are in a file of their own. So restoring the workspace from a backup lets nobody back in who was
removed, and an administrator can sign in to restore it.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from trajad_core import machine
from trajad_core.errors import TrajadError
from trajad_core.saving import patiently, replacing

FILE, FORMAT_VERSION = "analysts.json", 1
LONGEST_NAME = 60
SIGN_IN_PATH = "/sign-in"
DASHBOARD_URL = "http://127.0.0.1:8501"  # where links lead, unless TRAJAD_URL says otherwise


@dataclass(frozen=True)
class Analyst:
    name: str
    is_administrator: bool
    token_hash: str


def dashboard_link(path: str) -> str:
    return os.environ.get("TRAJAD_URL", DASHBOARD_URL).rstrip("/") + path


def everyone() -> list[Analyst]:
    if not (path := _path()).exists():
        return []
    try:
        stored = json.loads(patiently(path.read_bytes))
        if stored["format"] > FORMAT_VERSION:
            raise TrajadError(f'"{path}" was saved by a newer trajad. Upgrade trajad.')
        return [Analyst(**each) for each in stored["analysts"]]
    except (ValueError, KeyError, TypeError) as error:
        raise TrajadError(f'"{path}" is damaged. Delete it, and add the analysts again.') from error


def holder_of(token: str | None) -> Analyst | None:
    holders = (each for each in everyone() if token and secrets.compare_digest(each.token_hash, _hash(token)))
    return next(holders, None)


def add(name: str, is_administrator: bool | None = None) -> str:
    """Returns a sign-in link, which replaces any earlier one of this analyst.

    Unless told otherwise, the first analyst is an administrator, and a known one stays what they were.
    """
    name, token = " ".join(name.split()), secrets.token_urlsafe(32)
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise TrajadError(f"Give the analyst a name of 1 to {LONGEST_NAME} printable characters.")
    with _changing() as known:
        earlier = known.get(name.casefold())
        if is_administrator is None:
            is_administrator = earlier.is_administrator if earlier else not known
        known[name.casefold()] = Analyst(earlier.name if earlier else name, is_administrator, _hash(token))
    return dashboard_link(f"{SIGN_IN_PATH}?token={token}")


def remove(name: str) -> None:
    with _changing() as known:
        if not known.pop(" ".join(name.split()).casefold(), None):
            raise TrajadError(f'There is no analyst "{name}". `trajad analyst list` names them.')


def summary() -> list[dict[str, Any]]:
    return [{"name": each.name, "administrator": each.is_administrator} for each in everyone()]


@contextmanager
def _changing() -> Iterator[dict[str, Analyst]]:
    machine.home().mkdir(parents=True, exist_ok=True)
    with FileLock(machine.home() / ".analysts.lock"):
        known = {each.name.casefold(): each for each in everyone()}
        yield known
        stored = {"format": FORMAT_VERSION, "analysts": list(map(asdict, known.values()))}
        with replacing(_path()) as draft:
            draft.write_text(json.dumps(stored, indent=1), encoding="utf-8")


def _path() -> Path:
    return machine.home() / FILE


def _hash(token: str) -> str:
    """A token is 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()

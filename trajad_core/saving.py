"""Writing a file so that a crash or a full disk leaves the old one or the new one, never half of either."""

import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from trajad_core.errors import TrajadError

SHARING_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1.0)
Result = TypeVar("Result")


def patiently(work: Callable[[], Result]) -> Result:
    """Windows refuses to replace a file while it is read, and to read it while it is replaced."""
    for wait_s in SHARING_WAITS_S:
        with suppress(PermissionError):
            return work()
        time.sleep(wait_s)
    return work()


def cannot_use(folder: Path, error: OSError, doing: str = "Saving") -> TrajadError:
    return TrajadError(
        f'{doing} in "{folder}" failed: {error.strerror or error}. Check that its disk has room and may be '
        "written to, and that no other program holds its files open."
    )


def may_pass(error: BaseException | None) -> bool:
    """Whether a disk or a lock is behind it, and not what a file holds, so that trying again can help."""
    if isinstance(error, sqlite3.OperationalError | PermissionError) or getattr(error, "errno", None):
        return not isinstance(error, FileNotFoundError)
    return error is not None and may_pass(error.__cause__ or error.__context__)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft path with the same extension, which takes `path`'s place if the block succeeds."""
    draft = path.absolute().with_name(f".draft-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        patiently(lambda: draft.replace(path))
    except OSError as error:
        raise cannot_use(draft.parent, error, f'Saving "{path.name}"') from error
    finally:
        with suppress(OSError):
            draft.unlink()

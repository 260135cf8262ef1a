"""Files that can be trusted: written whole or not at all, checked when read, and the cache built on both."""

import hashlib
import os
import secrets
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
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


CHECKSUM_CHARACTERS = 8


class Damaged(TrajadError):
    def __init__(self, path: Path | str) -> None:
        super().__init__(f'The file "{path}" is damaged. Restore it from a copy, or import its data again.')
        self.path = Path(path)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Damaged, (self.path,)


def checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):0{CHECKSUM_CHARACTERS}x}"


def write_checked(path: Path, content: bytes) -> None:
    """Replace the file whole, with a checksum on its first line."""
    with replacing(path) as draft:
        draft.write_bytes(checksum(content).encode() + b"\n" + content)


def read_checked(path: Path) -> bytes:
    first_line, _, content = patiently(path.read_bytes).partition(b"\n")
    if first_line != checksum(content).encode():
        raise Damaged(path)
    return content


@cache
def code_digest() -> str:
    """Of the whole package, so that no change to what makes a result is overlooked."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Cache:
    """A result that takes seconds or more, kept in a file. A missing or damaged one is worked out again.

    `key` is all that decides the result, besides its name and the code. Its `repr` must show all of it.
    """

    def __init__(self, folder: Path, name: str, key: object = None) -> None:
        digest = hashlib.sha256(f"{code_digest()} {key!r}".encode()).hexdigest()[:24]
        self._name, self.path = name, folder / f"{name}-{digest}.cache"

    def read(self) -> bytes | None:
        try:
            return read_checked(self.path)
        except (OSError, Damaged):
            return None

    def write(self, content: bytes, most_kept: int = 1) -> None:
        """Of the results of this name, only the latest `most_kept` stay."""
        with suppress(OSError, TrajadError):  # a full disk is no reason to withhold a result
            self.path.parent.mkdir(exist_ok=True)
            write_checked(self.path, content)
            others = set(self.path.parent.glob(f"{self._name}[-.]*")) - {self.path}
            for old in sorted(others, key=lambda path: -path.stat().st_mtime_ns)[most_kept - 1 :]:
                old.unlink()

"""Stored bytes are checked before they are believed: Parquet and JSON read a flipped bit as another value."""

import zlib
from pathlib import Path

from trajad_core.errors import TrajadError
from trajad_core.saving import patiently, replacing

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

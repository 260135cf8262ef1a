"""Results that take seconds to work out, kept in files. A missing or damaged one is worked out again."""

import hashlib
import io
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.saving import Damaged, read_checked, write_checked

MOST_KEPT = 4  # of one name: a few periods or settings to go back and forth between


@cache
def code_digest() -> str:
    """Of the whole package, so that no change to what makes a result is overlooked."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Cache:
    """`key` is all that decides a result, besides its name and the code. Its `repr` must show all of it."""

    def __init__(self, folder: Path, name: str, key: object) -> None:
        digest = hashlib.sha256(f"{code_digest()} {key!r}".encode()).hexdigest()[:24]
        self._name, self.path = name, folder / f"{name}-{digest}.cache"

    def save_scores(self, scores: Mapping[str, pl.DataFrame]) -> None:
        table = pl.concat(frame.with_columns(detector=pl.lit(name)) for name, frame in scores.items())
        table.write_parquet(content := io.BytesIO())
        with suppress(OSError, TrajadError):  # a full disk is no reason to withhold a result
            self.path.parent.mkdir(exist_ok=True)
            write_checked(self.path, content.getvalue())
            same_name = self.path.parent.glob(f"{self._name}[-.]*")
            for old in sorted(same_name, key=lambda path: path.stat().st_mtime_ns)[:-MOST_KEPT]:
                old.unlink()

    def open_scores(self) -> dict[str, pl.DataFrame] | None:
        try:
            table = pl.read_parquet(read_checked(self.path))
        except (OSError, Damaged):
            return None
        parts = table.partition_by("detector", as_dict=True, include_key=False)
        return {name: frame for (name,), frame in parts.items()}

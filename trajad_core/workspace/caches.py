"""Results that take seconds to work out, kept in files. A missing or damaged one is worked out again."""

import hashlib
import io
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.events.log import EventLog
from trajad_core.store.checksums import Damaged, read_checked, write_checked
from trajad_core.waters.berths import OUTLINES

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
        self._save(pl.concat(frame.with_columns(detector=pl.lit(name)) for name, frame in scores.items()), {})

    def open_scores(self) -> dict[str, pl.DataFrame] | None:
        if (stored := self._open()) is None:
            return None
        parts = stored[0].partition_by("detector", as_dict=True, include_key=False)
        return {name: frame for (name,), frame in parts.items()}

    def save_events(self, log: EventLog) -> None:
        self._save(log.rated, {"stays": log.stays.rows(), "off": log.off})

    def open_events(self) -> EventLog | None:
        if (stored := self._open()) is None:
            return None
        rated, rest = stored
        return EventLog(rated, pl.DataFrame(rest["stays"], schema=OUTLINES, orient="row"), rest["off"])

    def _save(self, table: pl.DataFrame, rest: dict[str, Any]) -> None:
        table.write_parquet(content := io.BytesIO(), metadata={"trajad": json.dumps(rest)})
        with suppress(OSError, TrajadError):  # a full disk is no reason to withhold a result
            self.path.parent.mkdir(exist_ok=True)
            write_checked(self.path, content.getvalue())
            same_name = self.path.parent.glob(f"{self._name}[-.]*")
            for old in sorted(same_name, key=lambda path: path.stat().st_mtime_ns)[:-MOST_KEPT]:
                old.unlink()

    def _open(self) -> tuple[pl.DataFrame, dict[str, Any]] | None:
        try:
            content = read_checked(self.path)
        except (OSError, Damaged):
            return None
        return pl.read_parquet(content), json.loads(pl.read_parquet_metadata(content)["trajad"])

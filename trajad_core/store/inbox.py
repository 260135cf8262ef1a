"""Rows that are safe on disk but not yet cleaned into their days. Any number of programs may add to it."""

import io
import json
import secrets
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from trajad_core.ais.loading import Rows
from trajad_core.ais.summary import Summary
from trajad_core.saving import Damaged, read_checked, write_checked
from trajad_core.store.pieces import joined

INBOX = "inbox"


class InboxFile(NamedTuple):
    """One file of the inbox. Its name holds all of this, so that it is known without reading."""

    path: Path
    received_s: float
    rows: int
    last_s: int  # the time of its latest row


def deliver(folder: Path, rows: Rows) -> None:
    tables = {"kept": rows.kept, "particulars": rows.particulars}
    shapes = {name: (table.height, table.columns) for name, table in tables.items()}
    about = json.dumps({"summary": rows.summary.to_dict(), "shapes": shapes})
    both = joined(table.cast({pl.Categorical: pl.String}) for table in tables.values())
    both.write_parquet(content := io.BytesIO(), compression_level=1, metadata={"trajad": about})
    last_s = rows.kept["time"].dt.epoch("s").max() if rows.kept.height else 0
    (folder / INBOX).mkdir(exist_ok=True)
    name = f"{time.time_ns()}_{both.height}_{last_s!s}_{secrets.token_hex(4)}.rows"
    write_checked(folder / INBOX / name, content.getvalue())


def deliveries(folder: Path) -> list[InboxFile]:
    """Oldest first."""
    named = ((path, path.stem.split("_")) for path in sorted((folder / INBOX).glob("[0-9]*.rows")))
    return [InboxFile(path, int(name[0]) / 1e9, int(name[1]), int(name[2])) for path, name in named]


def is_sound(delivery: InboxFile) -> bool:
    try:
        return bool(read_checked(delivery.path))
    except Damaged:
        return False


def read_delivery(delivery: InboxFile) -> Rows:
    content = read_checked(delivery.path)
    about = json.loads(pl.read_parquet_metadata(content)["trajad"])
    both = pl.read_parquet(content).cast({pl.String: pl.Categorical})
    (count, kept), (_, particulars) = about["shapes"].values()
    return Rows(
        both[:count].select(kept), both[count:].select(particulars), Summary.from_dict(about["summary"])
    )

"""Tables kept as pieces: small Parquet files that never change, each with the rows of a range of keys.

The key is usually the ship. A piece is named by its checksum, and is checked whenever it is read. It is
small so that one ship can be read, and checked, without the others.
"""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.reports import by_ships
from trajad_core.ais.steps import changes
from trajad_core.ais.traffic import Frame
from trajad_core.computing import in_threads
from trajad_core.saving import (
    CHECKSUM_CHARACTERS,
    Damaged,
    checksum,
    patiently,
)

# Stored bytes are checked before they are believed: Parquet and JSON read a flipped bit as another value.


PIECE_ROWS = 100_000
ROW_GROUP_ROWS = 20_000  # the least that is decoded for the sake of one key
LOT_ROWS = 500_000  # pieces are read together up to this many rows: a query costs as much as a small piece
COUNTED_AT_ONCE = 256  # pieces
Query = Callable[[pl.LazyFrame], pl.LazyFrame]


class Piece(NamedTuple):
    path: str  # from the folder that it is read in
    rows: int
    first: Any  # key
    last: Any
    layout: str  # the same for pieces with the same columns


class KeyRange(NamedTuple):
    first: Any
    last: Any

    def holds(self, key: str) -> pl.Expr:
        return (pl.col(key) >= self.first) & (pl.col(key) <= self.last)

    def meets(self, piece: Piece) -> bool:
        return piece.last >= self.first and piece.first <= self.last


def in_order(rows: pl.DataFrame, key: str = "mmsi") -> pl.DataFrame:
    """Rows of one key keep their order."""
    if rows.is_empty():
        return rows
    if key == "mmsi" and rows[key].dtype == pl.Categorical:  # `by_ships` is several times faster than a sort
        ships = rows[key].filter(changes(rows[key].to_physical().to_numpy()))
        return rows if ships.cast(pl.String).is_sorted() else pl.concat(by_ships(rows.rechunk()))
    return rows.sort(key, maintain_order=True)


def write_pieces(
    rows: pl.DataFrame, folder: Path, prefix: str, key: str = "mmsi", *, to_keep: bool = True
) -> list[Piece]:
    """Write rows that are in order of key. All the rows of one key go in one piece.

    Those that are not `to_keep` only pass from step to step, and are written in half the time.
    """
    if rows.is_empty():
        return []
    ends = np.array([len(rows)])
    if len(rows) > PIECE_ROWS:
        key_ends = rows[key].rle().struct.field("len").cum_sum().to_numpy()
        wanted_ends = np.linspace(0, len(rows), 1 + -(-len(rows) // PIECE_ROWS))[1:]
        ends = np.unique(key_ends[np.searchsorted(key_ends, wanted_ends)])
    (folder / prefix).parent.mkdir(exist_ok=True)

    def write(part: pl.DataFrame) -> Piece:
        buffer = io.BytesIO()
        if to_keep:  # as plain text, which every program reads alike
            plain = part.cast({pl.Categorical: pl.String}).rechunk()
            plain.write_parquet(buffer, compression_level=1, row_group_size=ROW_GROUP_ROWS)
        else:
            plain = part.cast({key: pl.String} if part[key].dtype == pl.Categorical else {}).rechunk()
            plain.write_parquet(buffer, compression="lz4", statistics=False)
        content = buffer.getvalue()
        name = f"{prefix}-{len(content):x}-{checksum(content)}.parquet"
        _write_once(folder / name, content)
        return _piece(name, plain, key)

    parts = [rows[int(start) : int(end)] for start, end in zip([0, *ends[:-1]], ends, strict=True)]
    return list(in_threads(write, parts))


def _piece(name: str, plain: pl.DataFrame, key: str) -> Piece:
    layout = checksum(str(list(plain.schema.items())).encode())
    return Piece(name, len(plain), plain[key][0], plain[key][-1], layout)


def piece_in(folder: Path, name: str) -> Piece:
    """From its file, for one that no manifest lists."""
    return _piece(name, pl.read_parquet(_content(folder / name)), "mmsi")


def is_sound(folder: Path, name: str) -> bool:
    try:
        return bool(_content(folder / name))
    except (Damaged, FileNotFoundError):
        return False


def _write_once(path: Path, content: bytes) -> None:
    """A file of this name that differs is half written or damaged, so no reader depends on it."""
    if path.exists() and path.read_bytes() == content:
        return
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _content(path: Path) -> bytes:
    content = patiently(path.read_bytes)
    if checksum(content) != path.stem[-CHECKSUM_CHARACTERS:]:
        raise Damaged(path)
    return content


def read_pieces(folder: Path, pieces: Sequence[Piece], query: Query = lambda rows: rows) -> pl.DataFrame:
    """The pieces joined, whatever columns each has, with text as Categorical. `query` gets a few at once."""

    def read(some: Sequence[Piece]) -> pl.DataFrame:
        rows = pl.scan_parquet([_content(folder / piece.path) for piece in some])
        return query(rows).cast({pl.String: pl.Categorical}).collect()

    lots: list[list[Piece]] = []
    for piece in pieces:
        if not (
            lots and lots[-1][0].layout == piece.layout and sum(each.rows for each in lots[-1]) < LOT_ROWS
        ):
            lots.append([])
        lots[-1].append(piece)
    return joined(in_threads(read, lots))


def read_range(folder: Path, pieces: Iterable[Piece], keys: KeyRange, key: str = "mmsi") -> pl.DataFrame:
    return read_pieces(folder, list(filter(keys.meets, pieces)), lambda rows: rows.filter(keys.holds(key)))


def read_ships(
    folder: Path, pieces: Iterable[Piece], mmsis: Iterable[str], query: Query = lambda rows: rows
) -> pl.DataFrame:
    wanted = sorted(mmsis)
    ships = np.array(wanted, dtype=object)
    holding = [
        piece
        for piece in pieces
        if ships.searchsorted(piece.first) < ships.searchsorted(piece.last, side="right")
    ]
    return read_pieces(folder, holding, lambda rows: query(rows.filter(pl.col("mmsi").is_in(wanted))))


def key_ranges(
    folder: Path, pieces: Sequence[Piece], most_rows: int, key: str = "mmsi", more: pl.DataFrame | None = None
) -> list[KeyRange]:
    """Ranges with about equally many rows of the pieces and `more`: `most_rows` and at most one key's."""

    def counted(rows: Frame) -> Frame:
        return rows.group_by(key).agg(rows=pl.len().cast(pl.Int64))

    counts = pl.DataFrame() if more is None else counted(more)
    for at in range(0, len(pieces), COUNTED_AT_ONCE):
        counts = (
            joined([counts, read_pieces(folder, pieces[at : at + COUNTED_AT_ONCE], counted)])
            .group_by(key)
            .sum()
        )
    return even_ranges(counts, key, most_rows)


def even_ranges(counts: pl.DataFrame, key: str, most_rows: int) -> list[KeyRange]:
    """From the number of `rows` of each key."""
    if counts.is_empty():
        return []
    rows = pl.col("rows")
    share = (rows.sum() / (rows.sum() / most_rows).ceil()).ceil()
    ranges = counts.sort(key).group_by((rows.cum_sum() - rows) // share, maintain_order=True)
    ends = ranges.agg(first=pl.first(key), last=pl.last(key)).select("first", "last")
    return list(map(KeyRange._make, ends.rows()))


def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([frame for frame in frames if frame.width] or [pl.DataFrame()], how="diagonal_relaxed")

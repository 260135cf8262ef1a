"""Handing rows from step to step as the store's pieces, so that a range of keys lies in only a few files.

If every part opened a piece of every step, time would grow with the square of the archive. So, as in a merge
sort, many short runs of pieces are merged into few long ones.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from trajad_core.progress import Progress
from trajad_core.store.pieces import KeyRange, Piece, in_order, key_ranges, read_range, write_pieces
from trajad_core.store.work import Done, Work

MOST_RUNS = 128  # opening a piece of that many costs a part less than merging them would
ANYWHERE = Path()  # pieces that are handed on have whole paths


def write_run(rows: pl.DataFrame, key: str, folder: Path, name: str) -> None:
    """Add rows, sorted by key, to a step's table of this name. Rows of one key stay in their order."""
    runs = _runs_in(folder, name)
    runs.append(write_pieces(in_order(rows, key), folder, f"{name}-{len(runs)}", key))
    (folder / f"{name}.json").write_text(json.dumps(runs), encoding="utf-8")


def runs_of(folder: Path, name: str) -> list[list[Piece]]:
    """Of a finished step."""
    return [
        [piece._replace(path=str(folder / piece.path)) for piece in run]
        for run in _runs_in(folder, name)
        if run
    ]


def merged_pieces(done: Sequence[Done], name: str, key: str, work: Work, progress: Progress) -> list[Piece]:
    """The table of this name from all these steps."""
    runs = [run for each in done for run in runs_of(each.folder, name)]
    while len(runs) > MOST_RUNS:
        groups = [_flat(runs[at : at + MOST_RUNS]) for at in range(0, len(runs), MOST_RUNS)]
        merges = work.map(merge, groups, key, work.part_rows, progress=progress)
        runs = [_flat(runs_of(each.folder, "merged")) for each in merges]
    return _flat(runs)


def ranges(pieces: Sequence[Piece], key: str, most_rows: int) -> list[KeyRange]:
    return key_ranges(ANYWHERE, pieces, most_rows, key)


def gather(pieces: Sequence[Piece], key: str, keys: tuple) -> pl.DataFrame:
    """The rows from the first of these keys to the last, with text as Categorical."""
    return read_range(ANYWHERE, pieces, KeyRange(*keys), key).rechunk()


def holding(pieces: Sequence[Piece], keys: tuple) -> list[Piece]:
    return list(filter(KeyRange(*keys).meets, pieces))


def merge(folder: Path, pieces: list[Piece], key: str, most_rows: int) -> None:
    for keys in ranges(pieces, key, most_rows):
        write_run(gather(pieces, key, keys), key, folder, "merged")


def _runs_in(folder: Path, name: str) -> list[list[Piece]]:
    listing = folder / f"{name}.json"
    return (
        [list(map(Piece._make, run)) for run in json.loads(listing.read_bytes())] if listing.exists() else []
    )


def _flat(runs: Sequence[list[Piece]]) -> list[Piece]:
    return [piece for run in runs for piece in run]

"""Many Parquet files, each sorted by one key, arranged so that a range of keys lies in only a few of them.

If every part opened every file, time would grow with the square of the archive. So, as in a merge sort, many
runs of files are merged into few longer ones, and a range is read from one or two files of each run.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.ais.cleaning.reports import by_ships
from trajad_core.batch.work import Work
from trajad_core.progress import Progress

SLICE_ROWS = 16_384  # a row group: the least that is read from a file for the sake of one key
FILES_AT_ONCE = 16  # an open file's index and row group take about a megabyte
MOST_RUNS = 128  # opening that many costs a part less than merging them would

Keys = tuple[Any, Any]  # the first and the last
Run = tuple[list[Path], list[Any]]  # files in order of key, and the first key of each after the first


@dataclass(frozen=True)
class Shelf:
    runs: list[Run]

    @classmethod
    def of(cls, files: Sequence[Path], key: str, work: Work, progress: Progress) -> "Shelf":
        runs: list[Run] = [([path], []) for path in files]
        while len(runs) > MOST_RUNS:
            groups = [cls(runs[at : at + MOST_RUNS]) for at in range(0, len(runs), MOST_RUNS)]
            merged = work.map(merge, groups, key, work.part_rows, progress=progress)
            runs = [(sorted(done.folder.glob("*.parquet")), done.result) for done in merged]
        return cls(runs)

    def holding(self, keys: Keys) -> list[Path]:
        """In the order given, and at least one file of each run, so that no column is missed."""
        return [
            path
            for files, firsts in self.runs
            for path in files[bisect_right(firsts, keys[0]) : bisect_right(firsts, keys[1]) + 1]
        ]

    def ranges(self, key: str, most_rows: int) -> list[Keys]:
        """Ranges of about equally many rows, which exceed `most_rows` by less than their last key's."""
        counts = None
        for path in (path for files, _ in self.runs for path in files):
            its = scan([path]).group_by(key).agg(rows=pl.len().cast(pl.Int64)).collect()
            counts = its if counts is None else pl.concat([counts, its]).group_by(key).sum()
        if counts is None or counts.is_empty():
            return []
        rows = pl.col("rows")
        share = (rows.sum() / (rows.sum() / most_rows).ceil()).ceil()
        ranges = counts.sort(key).group_by((rows.cum_sum() - rows) // share, maintain_order=True)
        return ranges.agg(first=pl.col(key).first(), last=pl.col(key).last()).select("first", "last").rows()


def merge(folder: Path, shelf: Shelf, key: str, most_rows: int) -> list[Any]:
    ranges = shelf.ranges(key, most_rows)
    for number, keys in enumerate(ranges):
        write_sorted(gather(shelf.holding(keys), key, keys), key, folder / f"{number:06}.parquet")
    return [first for first, _ in ranges[1:]]


def scan(paths: Iterable[Path]) -> pl.LazyFrame:
    """These Parquet files as one table, whatever columns each has."""
    return pl.concat(
        [pl.scan_parquet(path, glob=False, hive_partitioning=False) for path in paths], how="diagonal"
    )


def gather(paths: Sequence[Path], key: str, keys: Keys) -> pl.DataFrame:
    """The rows of these keys, file after file, with text as Categorical."""
    wanted = (pl.col(key) >= keys[0]) & (pl.col(key) <= keys[1])
    lots = (scan(paths[at : at + FILES_AT_ONCE]) for at in range(0, len(paths), FILES_AT_ONCE))
    found = [lot.filter(wanted).cast({pl.String: pl.Categorical}).collect().rechunk() for lot in lots]
    return pl.concat(found or [pl.DataFrame()], how="diagonal").rechunk()


def write_sorted(rows: pl.DataFrame, key: str, path: Path) -> None:
    """Rows of one key stay in their order."""
    many_ships = key == "mmsi" and rows.height  # for which `by_ships` is several times faster
    ordered = (pl.concat(by_ships(rows)) if many_ships else rows.sort(key, maintain_order=True)).lazy()
    ordered.cast({pl.Categorical: pl.String}).sink_parquet(
        path, compression_level=1, row_group_size=SLICE_ROWS
    )

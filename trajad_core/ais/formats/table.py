"""What every format hands on: named columns of cells, a batch at a time."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from trajad_core.ais.summary import Reason
from trajad_core.errors import TrajadError

HEAD_ROWS = 1000
BATCH_ROWS = 500_000
FAULT = "trajad fault"  # an optional column: the Reason why the format itself rejects a row
FAULTS = pl.Enum([reason.value for reason in Reason])
ARRIVAL = "trajad arrival"  # a column in a live feed: when each row came, in seconds since 1970
BLANK = "blank"  # in that column: an empty line, which is not a row and is not counted

Batches = Iterator[tuple[pl.DataFrame, float]]  # rows, and the share of the file read so far


@dataclass
class Table:
    name: str
    head: pl.DataFrame  # the first rows, with every column
    # Takes the columns wanted, and those among them that may as well be read as Categorical.
    batches: Callable[[list[str], Collection[str]], Batches]
    first_row: int = 1  # the number that an editor shows beside the first row of data
    among_others: bool = False
    standard: bool = False  # its columns are named as our fields, and hold our units
    notes: list[str] = field(default_factory=list)
    file: str = ""  # that was given: the archive or workbook, if it is in one


def with_fault(frame: pl.DataFrame, where: pl.Expr | pl.Series, fault: str) -> pl.DataFrame:
    earlier = pl.col(FAULT) if FAULT in frame.columns else None
    return frame.with_columns(pl.when(where).then(pl.lit(str(fault))).otherwise(earlier).alias(FAULT))


def is_blank(cells: pl.DataFrame) -> pl.Series:
    text = pl.all().cast(pl.String).str.strip_chars(" \t\r\xa0\x1a`").fill_null("")
    return cells.select(pl.all_horizontal(text == "")).to_series()


def picked(frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """These columns, empty where a batch lacks one, and the faults and arrivals if there are any."""
    return pl.DataFrame(
        [
            frame[name] if name in frame.columns else pl.Series(name, [None] * frame.height, pl.String)
            for name in dict.fromkeys([*columns, *({FAULT, ARRIVAL} & set(frame.columns))])
        ]
    )


def table_of(name: str, frame: pl.DataFrame, first_row: int = 1) -> Table:
    """A table that is already in memory."""

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        for start in range(0, frame.height, BATCH_ROWS):
            yield picked(frame.slice(start, BATCH_ROWS), columns), min((start + BATCH_ROWS) / frame.height, 1)

    return Table(name, frame.head(HEAD_ROWS), batches, first_row)


class EmptyFile(TrajadError):
    """Among other files it is passed over: a day with no traffic, or an export that found nothing."""

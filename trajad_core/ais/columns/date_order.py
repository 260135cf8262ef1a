"""Whether 03/04/2025 is in April or in March. Only the files or the analyst can say; it is never guessed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from trajad_core.ais.columns.times import order_shown_by
from trajad_core.ais.options import Question


@dataclass
class DateOrderOfFile:
    """Called with a date whose order matters, and the cells of its batch."""

    file: str
    stated: str | None
    # The time cells of the rest of the import, read only if this batch leaves the question open.
    look_further: Callable[[], Iterator[pl.Series]]
    _proof: tuple[str, str] | None = None
    _judged: pl.Series | None = None
    _searched: bool = False

    def __call__(self, text: str, cells: pl.Series) -> str:
        if self.stated:
            return self.stated
        if re.match(r"\d\d-\d\d-\d\d\b", text):
            raise Question(
                f'"{text}" in {self.file} may start with the day, the month or the year. '
                "Choose the date order.",
                "date_order",
            )
        if cells is not self._judged:
            self._judged = cells
            self._weigh(cells)
        if not self._proof and not self._searched:
            self._searched = True
            for further in self.look_further():
                self._weigh(further)
                if self._proof:
                    break
        if self._proof:
            return self._proof[0]
        # No country puts the month first between dots, and 05/05 reads the same both ways.
        parts = (
            cells.cast(pl.String).unique().str.extract_groups(r"^\s*(\d\d?)[-/ ](\d\d?)[-/ ]").struct.unnest()
        )
        open_dates = parts.filter(pl.nth(0).cast(pl.Int32) != pl.nth(1).cast(pl.Int32))
        if open_dates.is_empty():
            return "day-first"
        raise Question(
            f'The dates in {self.file}, such as "{text}", can be read day first or month first, '
            "and none settles which. Choose the date order.",
            "date_order",
        )

    def _weigh(self, cells: pl.Series) -> None:
        for order, cell in order_shown_by(cells).items():
            if self._proof and self._proof[0] != order:
                raise Question(
                    f'{self.file} has dates with the day first and with the month first ("{self._proof[1]}", '
                    f'"{cell}"). Choose the date order; rows that do not fit it are dropped and counted.',
                    "date_order",
                )
            self._proof = self._proof or (order, cell)

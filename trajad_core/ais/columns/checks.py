"""What a table leaves in doubt. Where its values do not settle it, ask rather than guess."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from trajad_core.ais.columns.layout import Layout
from trajad_core.ais.columns.names import field_of, spelled_out
from trajad_core.ais.columns.times import DIGITS_TO_THE_MINUTE, order_shown_by
from trajad_core.ais.columns.values import numbers
from trajad_core.ais.formats.table import FAULT, Table
from trajad_core.ais.options import Question
from trajad_core.errors import TrajadError

# Columns that do not hold what their names say.


def check_times(cells: pl.Series, times: pl.Series, layout: Layout, file: str) -> None:
    written = cells.drop_nulls()
    if written.is_empty() or written.dtype.is_temporal():
        return
    column, counts = layout.columns["time"], numbers(written.head(1000)).drop_nulls()
    # Seconds since midnight can pass for a spreadsheet's days, and whole days have no time of day.
    small_and_whole = "time" not in layout.units and ((counts < 1e8) & (counts == counts.round())).all()
    # 240615093000 is a date whose order nothing shows. As milliseconds it would be years before AIS.
    run_together = "time" not in layout.units and counts.is_between(1e10, 3.2e11).all()
    run_together = run_together and not counts.is_between(*DIGITS_TO_THE_MINUTE).all()
    unread = small_and_whole or run_together or times.count() * 2 < len(written)
    if len(counts) * 2 > len(written.head(1000)) and unread:
        raise Question(
            f'Column "{column}" of {file} holds numbers ("{written[0]}") that are not dates with a '
            "time of day. Choose another column for the time, or the unit that it counts in.",
            "units",
        )
    if not times.count():
        raise Question(
            f'Column "{column}" of {file} holds no date with a time of day ("{written[0]}"). '
            "Choose the columns that hold the date and the time.",
            "mapping",
        )


def check_one_header(dropped: pl.DataFrame, layout: Layout, file: str) -> None:
    """Files pasted together repeat their header. If its order changes, the rows below it would be misread."""
    if (lat := layout.columns.get("lat")) is None or dropped[lat].dtype != pl.String:
        return
    worded = dropped.filter(pl.col(lat).str.contains(r"^\W*\p{L}")).select(layout.columns_of(*layout.columns))
    for row in worded.unique(lat).head(20).cast(pl.String).to_dicts():
        fields = {column: field for column, cell in row.items() if cell and (field := field_of(cell))}
        if len(fields) > 2 and any(field_of(column) not in (field, None) for column, field in fields.items()):
            raise TrajadError(
                f'{file} has a second header with other columns ("{row[lat]}" under "{lat}"). '
                "Load the files that it was joined from instead."
            )


def check_one_ship(rows: pl.DataFrame, table: Table, layout: Layout) -> None:
    """A table without ids is one ship, unless it is in two places at once or has what may be an id."""
    spare = table.head.drop(FAULT, *layout.columns_of(*layout.columns), strict=False)
    doubt = "trajectory_id" not in layout.columns and any(map(_may_be_ids, spare))
    if "time" in rows.columns:
        moments = rows.select("time", pl.col("lat", "lon").round(2)).drop_nulls().unique()["time"]
        doubt |= len(moments) > 1.05 * moments.n_unique()
    if doubt:
        raise Question(
            f"Cannot tell which column of {table.name} names the ship. Its columns are: "
            f"{', '.join(table.head.columns[:30])}. Choose one, or none if it is all one ship.",
            "mapping",
        )


def _may_be_ids(cells: pl.Series) -> bool:
    if cells.dtype.is_nested() or cells.dtype == pl.Binary or not 1 < cells.n_unique() <= len(cells) // 3:
        return False
    named_so = re.search(r"id\b|\b(no|nr|num|number|key|code)\b", spelled_out(cells.name))
    return not cells.has_nulls() and bool(named_so or not numbers(cells).count())


def check_positions(rows: pl.DataFrame, layout: Layout, file: str) -> None:
    placed = rows.select("lat", "lon").drop_nulls().filter(pl.col("lat") != 91)
    if layout.units.get("lat", "deg") != "deg" or (placed["lat"].abs() > 90).sum() <= placed.height / 2:
        return
    lat, lon = placed.filter(pl.col("lat").abs() > 90).row(0)
    column = layout.columns.get("lat") or layout.columns["position"]
    if abs(lat) <= 180 and abs(lon) <= 90:
        raise Question(
            f'Column "{column}" of {file} holds {lat:g}, which is no latitude. '
            "If latitude and longitude are swapped, choose their columns.",
            "mapping",
        )
    raise Question(
        f'Column "{column}" of {file} holds {lat:.10g}, which is not in degrees. Choose the unit of '
        "latitude and longitude, or save projected coordinates as a GeoPackage with their CRS.",
        "units",
    )


# Whether 03/04/2025 is in April or in March. Only the files or the analyst can say; it is never guessed.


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

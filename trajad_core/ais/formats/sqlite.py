"""SQLite databases, as receivers' programs and scripts log to. A GeoPackage is read in gis.py."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl

from trajad_core.ais.columns.layout import lists_ships, suggest_columns
from trajad_core.ais.columns.values import share_like
from trajad_core.ais.formats.archives import some_of
from trajad_core.ais.formats.table import BATCH_ROWS, HEAD_ROWS, Batches, EmptyFile, Table
from trajad_core.ais.formats.text import SENTENCE, first_bytes
from trajad_core.ais.options import ImportOptions
from trajad_core.errors import TrajadError

# Not views, which repeat a table's rows, nor virtual tables, which may stand for other files.
_STORED_TABLES = (
    "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB 'sqlite_*'"
)


def open_database(path: Path, name: str) -> list[Table]:
    """The tables of reports or NMEA sentences, and the lists of ships beside them."""
    with _connected(path, name) as database:
        counts = {
            table: database.execute(f"SELECT count(*) FROM {_quoted(table)}").fetchone()[0]
            for (table,) in database.execute(_STORED_TABLES).fetchall()
        }
    tables = {table: _table(path, name, table, count) for table, count in counts.items() if count}
    if not tables:
        raise EmptyFile(f"{name} is empty. Download or export it again.")
    fields = {key: suggest_columns(table, ImportOptions()) for key, table in tables.items()}
    placed = [key for key in tables if {"lat", "position"} & fields[key].keys()]
    decoded = [key for key in placed if {"mmsi", "time"} <= fields[key].keys()]
    raw = [key for key in tables if any(share_like(cells, SENTENCE) for cells in tables[key].head)]
    # Beside a table of reports, positions without ships or times are ports or stations.
    # Failing all else, the largest table is left for the analyst to map.
    chosen = decoded or raw or [max(placed or tables, key=counts.__getitem__)]
    chosen += [
        key for key in tables if key not in (*placed, *chosen) and lists_ships(fields[key], tables[key].head)
    ]
    if skipped := [key for key in tables if key not in chosen]:
        tables[chosen[0]].notes.append(f"These tables of {name} were not read: {some_of(skipped)}.")
    return [tables[key] for key in chosen]


def _table(path: Path, name: str, table: str, count: int) -> Table:
    def frames(columns: list[str], batch_rows: int) -> Iterator[pl.DataFrame]:
        # As text, since any cell of SQLite may be of any type. Points may be WKB.
        cells = (
            f"CASE typeof({column}) WHEN 'blob' THEN hex({column}) ELSE CAST({column} AS TEXT) END"
            for column in map(_quoted, columns)
        )
        with _connected(path, name) as database:
            cursor = database.execute(f"SELECT {', '.join(cells)} FROM {_quoted(table)}")
            while rows := cursor.fetchmany(batch_rows):
                yield pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        done = 0
        for frame in frames(columns, BATCH_ROWS // 5):
            done += frame.height
            yield frame, min(done / count, 1)  # a log may have grown since it was counted

    with _connected(path, name) as database:
        columns = [column for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
    return Table(f"{name}, table {table}", next(frames(columns, HEAD_ROWS)), batches)


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


@contextmanager
def _connected(path: Path, name: str) -> Iterator[sqlite3.Connection]:
    # Even to read a closed database in write-ahead mode, SQLite would leave two files beside it.
    is_closed = first_bytes(path)[18:19] == b"\x02" and not Path(f"{path.resolve()}-wal").exists()
    address = f"{path.resolve().as_uri()}?mode=ro&immutable={int(is_closed)}"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            yield database
    except sqlite3.OperationalError as error:
        raise TrajadError(
            f"{name} cannot be read now ({error}). Stop the program that writes it, or load a copy."
        ) from None
    except sqlite3.DatabaseError as error:
        raise TrajadError(f"{name} is damaged, cut off or incomplete ({error}). Copy it again.") from None

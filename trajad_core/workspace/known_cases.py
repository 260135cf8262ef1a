"""The cases found so far in each data set, so that none changes its id or is announced twice."""

import time
from collections.abc import Collection
from datetime import datetime

import polars as pl

from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.workspace.database import Database

# What is kept of a case, as `find_cases` names it.
CASE = pl.Schema(
    {"rank": pl.UInt32(), "case_id": pl.String(), "mmsi": pl.String(), "other_mmsi": pl.String()}
    | {"start": UTC_TIME, "end": UTC_TIME, "lat": pl.Float64(), "lon": pl.Float64()}
    | dict.fromkeys(("kinds", "sentence", "name", "ship_type", "zone"), pl.String())
    | {"count": pl.UInt32()}
)
# `number` rises in the order in which cases were first found. `is_news` is false for a case that was
# already in the data when it began to grow.
RECORD = pl.Schema(
    {"number": pl.Int64(), "dataset_id": pl.String(), "found": UTC_TIME}
    | dict.fromkeys(("is_news", "withdrawn"), pl.Boolean())
)
TABLE = """known_cases (number INTEGER PRIMARY KEY AUTOINCREMENT,
    dataset_id TEXT NOT NULL REFERENCES datasets ON DELETE CASCADE, found INTEGER NOT NULL,
    is_news INTEGER NOT NULL, withdrawn INTEGER NOT NULL, rank INTEGER, case_id TEXT NOT NULL,
    mmsi TEXT NOT NULL, other_mmsi TEXT, start INTEGER, "end" INTEGER, lat REAL, lon REAL, kinds TEXT,
    sentence TEXT, name TEXT, ship_type TEXT, zone TEXT, count INTEGER, UNIQUE (dataset_id, case_id))"""


class KnownCases:
    """Tables come back with the columns of RECORD and CASE, in the order in which the cases were found."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare(TABLE)

    def save(self, dataset_id: str, cases: pl.DataFrame, withdrawn: Collection[str], is_news: bool) -> int:
        """Add or update `cases`, and withdraw those of these ids, all at once. Returns how many are new."""
        rows = cases.with_columns(pl.col("kinds").list.join(","), pl.col("start", "end").dt.epoch("ms"))
        names = [f'"{name}"' for name in CASE]
        count = "SELECT count(*) FROM known_cases WHERE dataset_id = ?"
        with self._database.writing() as connection:
            before = connection.execute(count, (dataset_id,)).fetchone()[0]
            connection.executemany(
                f"INSERT INTO known_cases (dataset_id, found, is_news, withdrawn, {', '.join(names)}) "
                f"VALUES (?, ?, ?, 0{', ?' * len(names)}) ON CONFLICT (dataset_id, case_id) DO UPDATE "
                f"SET withdrawn = 0, {', '.join(f'{name} = excluded.{name}' for name in names)}",
                [(dataset_id, int(time.time() * 1000), is_news, *row) for row in rows.select(*CASE).rows()],
            )
            connection.executemany(
                "UPDATE known_cases SET withdrawn = 1 WHERE dataset_id = ? AND case_id = ?",
                [(dataset_id, case_id) for case_id in withdrawn],
            )
            return connection.execute(count, (dataset_id,)).fetchone()[0] - before

    def during(self, dataset_id: str, start: datetime, end: datetime) -> pl.DataFrame:
        """Withdrawn ones too."""
        span_ms = (start.timestamp() * 1000, end.timestamp() * 1000)
        return self._where('dataset_id = ? AND "end" >= ? AND start <= ?', dataset_id, *span_ms)

    def news_after(self, dataset_id: str, number: int) -> pl.DataFrame:
        return self._where("dataset_id = ? AND is_news AND number > ?", dataset_id, number)

    def of_ship(self, mmsi: str) -> pl.DataFrame:
        """In every data set, without the withdrawn ones."""
        return self._where("? IN (mmsi, other_mmsi) AND NOT withdrawn", mmsi)

    def latest_number(self, dataset_id: str) -> int:
        query = "SELECT max(number) FROM known_cases WHERE dataset_id = ?"
        return self._database.rows(query, dataset_id)[0][0] or 0

    def _where(self, condition: str, *values: object) -> pl.DataFrame:
        schema = pl.Schema(RECORD | CASE)
        names = ", ".join(f'"{name}"' for name in schema)
        rows = self._database.rows(
            f"SELECT {names} FROM known_cases WHERE {condition} ORDER BY number", *values
        )
        stored = {
            name: pl.Int64() if kind in (UTC_TIME, pl.Boolean) else kind for name, kind in schema.items()
        }
        return pl.DataFrame(list(map(tuple, rows)), stored, orient="row").cast(schema)

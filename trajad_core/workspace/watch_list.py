"""Ships that the analyst wants to hear of, in every data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from trajad_core.errors import TrajadError
from trajad_core.workspace.database import Database, now

TABLE = "watch_list (mmsi TEXT PRIMARY KEY, note TEXT NOT NULL, added TEXT NOT NULL)"


@dataclass(frozen=True)
class WatchedShip:
    mmsi: str
    note: str
    added: datetime


class WatchList:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare(TABLE)

    def add(self, *mmsis: str, note: str = "") -> None:
        """A ship that is listed already keeps its place, and its note unless a new one is given."""
        self.add_all([WatchedShip(mmsi, note, now()) for mmsi in mmsis])

    def add_all(self, ships: Sequence[WatchedShip]) -> None:
        """As one change, as each change is followed by a backup."""
        if not all(ship.mmsi.strip() for ship in ships):
            raise TrajadError("A ship on the watch list needs an MMSI.")
        with self._database.writing() as connection:
            connection.executemany(
                "INSERT INTO watch_list VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET note = excluded.note WHERE excluded.note != ''",
                [(ship.mmsi.strip(), ship.note.strip(), ship.added.isoformat()) for ship in ships],
            )

    def remove(self, *mmsis: str) -> None:
        with self._database.writing() as connection:
            connection.executemany("DELETE FROM watch_list WHERE mmsi = ?", zip(mmsis))

    def all(self) -> list[WatchedShip]:
        """Oldest first."""
        rows = self._database.rows("SELECT * FROM watch_list ORDER BY rowid")
        return [WatchedShip(mmsi, note, datetime.fromisoformat(added)) for mmsi, note, added in rows]

    def mmsis(self) -> tuple[str, ...]:
        return tuple(ship.mmsi for ship in self.all())

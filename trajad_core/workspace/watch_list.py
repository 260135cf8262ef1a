"""Ships that the analyst wants to hear of: in every data set, or in its own if the id is no MMSI."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from trajad_core.errors import TrajadError
from trajad_core.workspace.database import Database, now
from trajad_core.workspace.verdicts import EVERYWHERE, scope_of


@dataclass(frozen=True)
class WatchedShip:
    mmsi: str
    note: str
    added: datetime
    dataset_id: str = EVERYWHERE  # that was open when it was added


class WatchList:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare_by_dataset(
            "watch_list", "mmsi TEXT NOT NULL, note TEXT NOT NULL, added TEXT NOT NULL", key="mmsi"
        )

    def add(self, *mmsis: str, note: str = "", dataset_id: str = EVERYWHERE) -> None:
        """A ship that is listed already keeps its place, and its note unless a new one is given."""
        self.add_all([WatchedShip(mmsi, note, now(), dataset_id) for mmsi in mmsis])

    def add_all(self, ships: Sequence[WatchedShip]) -> None:
        """As one change, as each change is followed by a backup."""
        if not all(ship.mmsi.strip() for ship in ships):
            raise TrajadError("A ship on the watch list needs an MMSI.")
        with self._database.writing() as connection:
            connection.executemany(
                "INSERT INTO watch_list VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET note = excluded.note WHERE excluded.note != ''",
                [
                    (
                        ship.mmsi.strip(),
                        ship.note.strip(),
                        ship.added.isoformat(),
                        scope_of(ship.mmsi.strip(), ship.dataset_id),
                    )
                    for ship in ships
                ],
            )

    def remove(self, *mmsis: str, dataset_id: str | None = None) -> None:
        """Where they are watched in this data set, or else everywhere."""
        statement = "DELETE FROM watch_list WHERE mmsi = ? AND dataset_id IN ('', coalesce(?, dataset_id))"
        with self._database.writing() as connection:
            connection.executemany(statement, [(mmsi, dataset_id) for mmsi in mmsis])

    def all(self, dataset_id: str | None = None) -> list[WatchedShip]:
        """Those watched in this data set, or else all. Oldest first."""
        query = "SELECT * FROM watch_list WHERE dataset_id IN ('', coalesce(?, dataset_id)) ORDER BY rowid"
        rows = self._database.rows(query, dataset_id)
        return [
            WatchedShip(mmsi, note, datetime.fromisoformat(added), its) for mmsi, note, added, its in rows
        ]

    def mmsis(self, dataset_id: str | None = None) -> tuple[str, ...]:
        return tuple(ship.mmsi for ship in self.all(dataset_id))

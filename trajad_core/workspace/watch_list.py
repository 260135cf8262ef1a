"""Ships that the analyst wants to hear of: in every data set, or in its own if the id is no MMSI."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from trajad_core.errors import TrajadError
from trajad_core.workspace.database import Database
from trajad_core.workspace.verdicts import EVERYWHERE, scope_of


@dataclass(frozen=True)
class WatchedShip:
    """A ship that is on two lists has an entry for each."""

    mmsi: str  # empty if only its IMO number is known
    note: str
    added: datetime
    dataset_id: str = EVERYWHERE  # that was open when it was added
    imo: str = ""
    list_name: str = ""  # of the file that it came from

    @property
    def ids(self) -> list[str]:
        """As an analyst writes them, the lasting one first."""
        return [id_ for id_ in (self.imo and f"IMO {self.imo}", self.mmsi) if id_]

    @property
    def key(self) -> tuple[str, str, str, str]:
        mmsi = self.mmsi.strip()
        return mmsi, self.imo, self.list_name, scope_of(mmsi, self.dataset_id) if mmsi else EVERYWHERE


class WatchList:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare_by_dataset(
            "watch_list",
            "mmsi TEXT NOT NULL, note TEXT NOT NULL, added TEXT NOT NULL, "
            "imo TEXT NOT NULL DEFAULT '', list_name TEXT NOT NULL DEFAULT ''",
            key="mmsi, imo, list_name",
        )

    def add(self, ships: Sequence[WatchedShip]) -> None:
        """A ship that is listed already keeps its place, and its note unless a new one is given.

        All are added in one change, as each change is followed by a backup.
        """
        if not all(ship.mmsi.strip() or ship.imo for ship in ships):
            raise TrajadError("A ship on the watch list needs an MMSI or an IMO number.")
        with self._database.writing() as connection:
            connection.executemany(
                "INSERT INTO watch_list (mmsi, imo, list_name, dataset_id, note, added) "
                "VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET note = excluded.note WHERE excluded.note != ''",
                [(*ship.key, ship.note.strip(), ship.added.isoformat()) for ship in ships],
            )

    def remove(self, ships: Sequence[WatchedShip]) -> None:
        statement = "DELETE FROM watch_list WHERE (mmsi, imo, list_name, dataset_id) = (?, ?, ?, ?)"
        keys = [(ship.mmsi, ship.imo, ship.list_name, ship.dataset_id) for ship in ships]
        with self._database.writing() as connection:
            connection.executemany(statement, keys)

    def all(self, dataset_id: str | None = None) -> list[WatchedShip]:
        """Those watched in this data set, or else all. Oldest first."""
        query = """SELECT mmsi, note, added, dataset_id, imo, list_name FROM watch_list
            WHERE dataset_id IN ('', coalesce(?, dataset_id)) ORDER BY rowid"""
        return [
            WatchedShip(mmsi, note, datetime.fromisoformat(added), *rest)
            for mmsi, note, added, *rest in self._database.rows(query, dataset_id)
        ]

"""The stored verdicts and mutes."""

import polars as pl

from trajad_core.cases.review.verdicts import COLUMNS, LONGEST_NOTE, VERDICTS, Muted, Subject
from trajad_core.errors import TrajadError
from trajad_core.workspace.database import Database, now

SAME_SUBJECT = "kind, mmsi, counterpart, start_s, end_s, lat, lon"


class Verdicts:
    """A log: a second verdict on a subject hides the first, and undoing it brings the first back."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, subject: Subject, verdict: str, note: str = "", given_on: str = "") -> int:
        """`given_on` names the data set. Returns the number that `undo` takes."""
        if verdict not in VERDICTS:
            raise TrajadError(f'There is no verdict "{verdict}". Choose from: {", ".join(VERDICTS)}.')
        if len(note) > LONGEST_NOTE:
            raise TrajadError(f"A note holds up to {LONGEST_NOTE:,} characters; this has {len(note):,}.")
        values = vars(subject) | {"verdict": verdict, "note": note.strip(), "given_on": given_on}
        values["given_s"] = now().timestamp()
        return self._database.change(
            f"INSERT INTO verdicts ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})",
            *values.values(),
        )

    def undo(self, verdict_id: int) -> None:
        self._database.change("DELETE FROM verdicts WHERE id = ?", verdict_id)

    def delete(self, *verdict_ids: int) -> None:
        """Remove verdicts together with the earlier ones that they hide."""
        subject = f"SELECT {SAME_SUBJECT} FROM verdicts WHERE id = ?"
        with self._database.writing() as connection:
            connection.executemany(
                f"DELETE FROM verdicts WHERE ({SAME_SUBJECT}) = ({subject})", zip(verdict_ids)
            )

    def standing(self) -> pl.DataFrame:
        """The latest verdict on each subject, oldest first, with the columns of COLUMNS."""
        rows = self._database.rows(
            f"SELECT {', '.join(COLUMNS)} FROM verdicts "
            f"WHERE id IN (SELECT max(id) FROM verdicts GROUP BY {SAME_SUBJECT}) ORDER BY id"
        )
        return pl.DataFrame(list(map(tuple, rows)), schema=COLUMNS, orient="row")


class Mutes:
    """Ships and ship types that stay out of the review queue. They are still scored and exported."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, what: Muted, value: str) -> None:
        self._database.change("INSERT OR IGNORE INTO mutes VALUES (?, ?)", what, value)

    def remove(self, what: Muted, value: str) -> None:
        self._database.change("DELETE FROM mutes WHERE what = ? AND value = ?", what, value)

    def all(self) -> list[tuple[Muted, str]]:
        return [(what, value) for what, value in self._database.rows("SELECT * FROM mutes ORDER BY rowid")]

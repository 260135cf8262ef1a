"""When Review first listed each case, which tells what is new since the analyst last looked."""

from collections.abc import Collection

from trajad_core.workspace.database import Database, now

FIRST_LOOK = ""  # in the place of a case's id: this data set has been looked at, even if it had no case


class ShownCases:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare(
            """shown_cases (dataset_id TEXT NOT NULL REFERENCES datasets ON DELETE CASCADE,
                case_id TEXT NOT NULL, shown_s REAL NOT NULL, PRIMARY KEY (dataset_id, case_id))"""
        )

    def new_since(self, dataset_id: str, case_ids: Collection[str], since_s: float) -> set[str]:
        """Note that these cases are listed now, and give those that had not been before `since_s`.

        At the first look at a data set nothing is new.
        """
        query = "SELECT case_id, shown_s FROM shown_cases WHERE dataset_id = ?"
        shown_s = {row["case_id"]: row["shown_s"] for row in self._database.rows(query, dataset_id)}
        if unseen := {FIRST_LOOK, *case_ids} - shown_s.keys():
            now_s = now().timestamp() if shown_s else 0.0
            with self._database.writing() as connection:
                connection.executemany(
                    "INSERT OR IGNORE INTO shown_cases SELECT id, ?, ? FROM datasets WHERE id = ?",
                    [(case_id, now_s, dataset_id) for case_id in unseen],
                )
            shown_s |= dict.fromkeys(unseen, now_s)
        return {case_id for case_id in case_ids if shown_s[case_id] >= since_s}

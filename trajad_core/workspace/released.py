"""The cases that a workspace of format 2 knew, as the start of a data set's ledger."""

import json
from datetime import UTC, datetime
from typing import Any

from trajad_core.cases.changes import NEW, RECORDS, Change
from trajad_core.cases.finding import LISTED_FROM, WEIGHED
from trajad_core.cases.listing import WITHDRAWN
from trajad_core.workspace.database import Database

EARLIER = "Found by an earlier trajad."


def known_cases(database: Database, dataset_id: str) -> tuple[list[Change], dict[str, Any]]:
    """The cases, under their ids, and the ledger's notes on how far each recipient has been alerted."""
    tables = {row["name"] for row in database.rows("SELECT name FROM sqlite_master")}
    if "known_cases" not in tables:
        return [], {}
    rows = database.rows("SELECT * FROM known_cases WHERE dataset_id = ? ORDER BY number", dataset_id)
    query = "SELECT case_id FROM shown_cases WHERE dataset_id = ?"
    shown = {row[0] for row in database.rows(query, dataset_id)} if "shown_cases" in tables else set()
    cases = [_case(dict(row), row["case_id"] in shown) for row in rows]

    # A new ledger numbers its log from 1, with an entry for each of these cases.
    notes, prefix = {}, f"last_alert/{dataset_id}/"
    for key, value in database.rows("SELECT key, value FROM settings WHERE instr(key, ?) = 1", prefix):
        delivered = sum(row["number"] <= json.loads(value) for row in rows)
        notes[f"delivered/{key.removeprefix(prefix)}"] = {"since": 0, "up_to": delivered}
    return cases, notes


def _case(row: dict[str, Any], was_shown: bool) -> Change:
    """It had no findings. One is made of its leading kind, by which the first search recognises it."""
    row |= {end: datetime.fromtimestamp(row[end] / 1000, UTC) for end in ("start", "end")}
    kinds, ships = row["kinds"].split(","), list(filter(None, (row["mmsi"], row["other_mmsi"])))
    finding = {name: row.get(name) for name in WEIGHED} | {
        "event_id": row["case_id"],
        "kind": kinds[0],
        "zone": row["zone"] if kinds[0] == "zone" else None,
        "in_zone": row["zone"],
        "ships": len(ships),
        "rarity": LISTED_FROM,
        "stakes": 1.0,
        "priority": LISTED_FROM,
        "sheltered": False,
        "figures": "{}",
    }
    is_news = bool(row["is_news"] and not row["withdrawn"])
    record = {name: row.get(name) for name in RECORDS} | {
        "kinds": kinds,
        "ships": ships,
        "findings": [finding],
        "priority": LISTED_FROM,
        "set_aside": WITHDRAWN if row["withdrawn"] else None,
        "withdrawn": "Withdrawn by an earlier trajad." if row["withdrawn"] else None,
        "is_found": not row["withdrawn"],
        "listed_grounds": [*ships, *kinds, *filter(None, [row["zone"]])],
        "was_alerted": bool(row["is_news"]),
    }
    return Change(record, NEW, EARLIER, is_news, is_seen=was_shown or not is_news)

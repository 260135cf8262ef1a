"""The watch list: read from typed or saved lists, and checked against every data set."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

import polars as pl

from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace
from trajad_core.store.ships import REGISTER
from trajad_core.words import count_text
from trajad_core.workspace.database import now
from trajad_core.workspace.watch_list import WatchedShip

MOST_LINES = 10_000
LONGEST_NOTE = 200
NEWS_AFTER = timedelta(hours=12)  # a ship that the analyst has been told of is news again this much later
MMSI = re.compile(r"(?<![\w.])(\d{9})(?:\.0)?(?![\w.]\w|\w)")
SEPARATORS = re.compile(r'\s*[,;\t|"]+\s*')
TOLD = "watched_ships_told"


@dataclass(frozen=True)
class ListRead:
    notes: dict[str, str]  # by MMSI
    unread: list[str]  # lines that name no ship, or more than one


def watch(listed: str | bytes, dataset_id: str = "") -> ListRead:
    """Add the ships of a text, or of a text or xlsx file. See `read_list`."""
    read = read_list(listed)
    workspace().watch_list.add_all(
        [WatchedShip(mmsi, note, now(), dataset_id) for mmsi, note in read.notes.items()]
    )
    return read


def read_list(listed: str | bytes) -> ListRead:
    """A line is some MMSIs, or one MMSI and a note, or the name, IMO number or other id of a known ship."""
    lines = [line for line in _text_of(listed).splitlines() if SEPARATORS.sub("", line).strip()]
    if len(lines) > MOST_LINES:
        raise TrajadError(f"The list has {count_text(len(lines), 'line')}. It may have {MOST_LINES:,}.")
    read, known = ListRead({}, []), _ships_by_label()
    for number, line in enumerate(lines):
        first, *others = _cells(line)
        if mmsis := MMSI.findall(line):
            if _cells(MMSI.sub("", line)):  # then any further number belongs to the note
                mmsis, others = mmsis[:1], _cells(MMSI.sub("", line, count=1))
            else:
                others = []
        elif (
            len(mmsis := known.get(first.upper().removeprefix("IMO").strip(), known.get(first.upper(), [])))
            != 1
        ):
            if number or "mmsi" not in line.lower():  # a header is no fault
                read.unread.append(line.strip())
            continue
        read.notes.update(dict.fromkeys(mmsis, ", ".join(others)[:LONGEST_NOTE]))
    return read


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in SEPARATORS.split(line) if cell.strip()]


def _text_of(listed: str | bytes) -> str:
    if isinstance(listed, str):
        return listed
    if not listed.startswith(b"PK"):
        return listed.decode(json.detect_encoding(listed), "replace")
    import fastexcel

    try:
        sheet = fastexcel.read_excel(listed).load_sheet(0, header_row=None, dtypes="string").to_polars()
    except fastexcel.FastExcelError:
        raise TrajadError("The list is not a readable workbook. Save it as CSV or xlsx.") from None
    return "\n".join("\t".join(cell or "" for cell in row) for row in sheet.iter_rows())


def _ships_by_label() -> dict[str, list[str]]:
    labels = _registers(None).group_by(pl.col("value").str.to_uppercase()).agg(pl.col("mmsi").unique())
    return dict(labels.iter_rows())


def sightings() -> pl.DataFrame:
    """`mmsi, name, dataset_id, last`: when each data set last heard each watched ship, latest first."""
    watched = workspace().watch_list.all()
    revisions = tuple((entry.id, entry.revision) for entry in workspace().datasets() if watched)
    heard = _sightings(tuple(ship.mmsi for ship in watched), revisions)
    keys = [f"{ship.dataset_id}/{ship.mmsi}" for ship in watched]
    return heard.filter(_sighting_key().is_in(keys) | ("/" + pl.col("mmsi")).is_in(keys))


@lru_cache(maxsize=1)
def _sightings(mmsis: tuple[str, ...], revisions: tuple[tuple[str, int], ...]) -> pl.DataFrame:
    register = _registers(mmsis).sort("last", descending=True)
    names = register.filter(field="name").group_by("mmsi").agg(name=pl.first("value"))
    heard = register.filter(field="mmsi").join(names, "mmsi", "left", maintain_order="left")
    return heard.select("mmsi", "name", "dataset_id", "last")


def appearances() -> pl.DataFrame:
    """The sightings that the analyst has not been told of."""
    if (heard := sightings()).is_empty():
        return heard
    told_s = _sighting_key().replace_strict(workspace().recall(TOLD, {}), default=None, return_dtype=pl.Int64)
    return heard.filter((pl.col("last").dt.epoch("s") - told_s >= NEWS_AFTER.total_seconds()).fill_null(True))


def mark_as_told(told: pl.DataFrame) -> None:
    """`told` has rows of `sightings`."""
    times_s = dict(told.select(_sighting_key(), pl.col("last").dt.epoch("s")).iter_rows())
    workspace().remember(TOLD, workspace().recall(TOLD, {}) | times_s)


def _sighting_key() -> pl.Expr:
    return pl.format("{}/{}", "dataset_id", "mmsi")


def _registers(mmsis: tuple[str, ...] | None) -> pl.DataFrame:
    """The MMSIs, names and IMO numbers of these ships or of all, in each data set with times."""
    wanted = pl.col("field").is_in(["mmsi", "name", "imo"]) & (mmsis is None or pl.col("mmsi").is_in(mmsis))
    registers = [REGISTER.to_frame().with_columns(dataset_id=pl.lit(""))]
    for entry in workspace().datasets() if mmsis != () else ():
        # A damaged data set says so when it is opened, and must not stop every page.
        with suppress(TrajadError), workspace().using(entry.id) as store:
            if entry.last:
                registers.append(store.register().filter(wanted).with_columns(dataset_id=pl.lit(entry.id)))
    return pl.concat(registers)

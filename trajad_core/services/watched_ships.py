"""The watch list: reading lists of ships, and finding those ships in every data set, under any MMSI."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl

from trajad_core.ais.senders import is_imo
from trajad_core.errors import TrajadError
from trajad_core.services import same_ship
from trajad_core.services.opened import kept, workspace
from trajad_core.services.same_ship import identities, revisions
from trajad_core.words import count_text
from trajad_core.workspace.database import now
from trajad_core.workspace.verdicts import scope_of
from trajad_core.workspace.watch_list import WatchedShip

LONGEST_LIST_NAME = 40
NEWS_AFTER = timedelta(hours=12)  # a ship that the analyst has been told of is news again this much later
TOLD = "watched_ships_told"
Entries = Mapping[str, Sequence[WatchedShip]]

MOST_LINES = 50_000
LONGEST_NOTE = 200
HEADER_WITHIN = 10  # lines: a title and a date may stand above it
MMSI = re.compile(r"(?i)(?:\bMMSI\W*)?(?<![\w.])(\d{9})(?:\.0)?(?![\w.]\w|\w)")
IMO = re.compile(r"(?i)(?:\bIMO(?:\W*(?:no|nr|number))?\W*|(?<![\w.]))(\d{7})(?:\.0)?(?![\w.]\w|\w)")
SEPARATORS = re.compile(r'\s*[,;\t|"]+\s*')
ID_HEADS = {"imo": re.compile(r"(?i)(?<![a-z])(lr)?imo(?![a-z])|^imon"), "mmsi": re.compile("(?i)mmsi")}
# The US Treasury's SDN.CSV has no header, holds people and firms too, and writes this in an empty cell.
SDN_EMPTY, SDN_NAME, SDN_TYPE, SDN_PROGRAMME, SDN_FLAG, SDN_REMARKS = "-0-", 1, 2, 3, 9, 11

Line = tuple[str, list[str], list[str], list[str]]  # its text, MMSIs, IMO numbers, and other cells


@dataclass(frozen=True)
class ListRead:
    notes: dict[str, str]  # by ship: its MMSI, or "IMO 9074729"
    unread: list[str]  # lines that name no ship, or more than one
    mmsis: dict[str, str] = field(default_factory=dict)  # of the ships that are given by both numbers


def read_list(listed: str | bytes) -> ListRead:
    """A table with a column of IMO numbers, or else a ship on each line: its numbers or name, and a note."""
    text = _text_of(listed)
    table = _table_in(text)
    lines = table if table is not None else [_typed(line) for line in text.splitlines() if _cells(line)]
    if len(lines) > MOST_LINES:
        raise TrajadError(f"The list has {count_text(len(lines), 'line')}. It may have {MOST_LINES:,}.")
    numbers = pl.DataFrame({"imo": [imo for _, _, imos, _ in lines for imo in imos]}, {"imo": pl.String})
    sound = set(numbers.filter(is_imo(pl.col("imo")))["imo"])
    # Many ships bear one name, so a published list's names must not pick out a ship of the data.
    read, known = ListRead({}, []), _ships_by_label() if table is None else {}
    for number, (line, mmsis, imos, others) in enumerate(lines):
        imos = [f"IMO {imo}" for imo in imos if imo in sound and known.get(imo) != [imo]]
        if len(imos) == len(mmsis) == 1:
            read.mmsis[imos[0]] = mmsis.pop()
        if not (ships := imos + mmsis):
            first, *others = _cells(line)
            ships = known.get(first.upper().removeprefix("IMO").strip(), known.get(first.upper(), []))
            if len(ships) != 1:
                is_header = number == 0 and table is None and re.search(r"(?i)\b(mmsi|imo)\b\D*$", line)
                if not is_header:
                    read.unread.append(line.strip())
                continue
        read.notes.update(dict.fromkeys(ships, ", ".join(others)[:LONGEST_NOTE]))
    return read


def _typed(line: str) -> Line:
    mmsis, imos = MMSI.findall(line), IMO.findall(line)
    if not _cells(IMO.sub("", MMSI.sub("", line))):
        return line, mmsis, imos, []
    # Any further number belongs to the note, and so do seven digits amid words.
    rest = MMSI.sub("", line, count=1)
    if imo := next((x for x in IMO.finditer(rest) if not x[0][0].isdigit() or x[0] in _cells(rest)), None):
        return line, mmsis[:1], [imo[1]], _cells(rest[: imo.start()] + rest[imo.end() :])
    return line, mmsis[:1], [], _cells(rest)


def _table_in(text: str) -> list[Line] | None:
    """None unless a header names a column of IMO numbers, or it is the SDN list."""
    for delimiter in ",;\t|":
        try:
            cells = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            rows = [[cell.strip() for cell in row] for row in cells if _cells("".join(row))]
        except csv.Error:  # such as a quote that is never closed
            continue
        if rows and len(rows[0]) > SDN_REMARKS and SDN_EMPTY in rows[0]:
            return list(_sdn_vessels(rows))
        for at, header in enumerate(rows[:HEADER_WITHIN]):
            if any(MMSI.search(cell) or IMO.search(cell) for cell in header):
                break
            imo, mmsi = (
                [n for n, cell in enumerate(header) if x.search(cell)][:1] for x in ID_HEADS.values()
            )
            if imo and len(header) > 1:
                return [_table_row(row, mmsi, imo) for row in rows[at + 1 :]]
    return None


def _table_row(row: list[str], mmsi: list[int], imo: list[int]) -> Line:
    def numbers(columns: list[int], pattern: re.Pattern[str]) -> list[str]:
        return [number for at in columns if at < len(row) for number in pattern.findall(row[at])]

    others = [" ".join(cell.split()) for at, cell in enumerate(row) if cell and at not in (*mmsi, *imo)]
    return ", ".join(filter(None, row)), numbers(mmsi, MMSI), numbers(imo, IMO), others


def _sdn_vessels(rows: list[list[str]]) -> Iterator[Line]:
    for row in rows:
        if len(row) > SDN_REMARKS and row[SDN_TYPE] == "vessel":
            about = [row[at] for at in (SDN_NAME, SDN_FLAG, SDN_PROGRAMME) if row[at] != SDN_EMPTY]
            mmsis, imos = (re.findall(x, row[SDN_REMARKS])[:1] for x in (r"MMSI (\d{9})\b", r"IMO (\d{7})\b"))
            yield ", ".join(about), mmsis, imos, about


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
    return sheet.write_csv(include_header=False, separator="\t")


def _ships_by_label() -> dict[str, list[str]]:
    labels = identities(revisions()).filter(pl.col("field") != "length")
    return dict(labels.group_by(pl.col("value").str.to_uppercase()).agg(pl.col("mmsi").unique()).iter_rows())


def watch(listed: str | bytes, dataset_id: str = "", list_name: str = "") -> ListRead:
    """Add the ships of a text, or of a text or xlsx file. See `read_list`."""
    read, added, ships = read_list(listed), now(), []
    for ship, note in read.notes.items():
        mmsi, imo = (read.mmsis.get(ship, ""), ship[4:]) if ship.startswith("IMO ") else (ship, "")
        ships.append(WatchedShip(mmsi, note, added, dataset_id, imo, list_name[:LONGEST_LIST_NAME]))
    workspace().watch_list.add(ships)
    return read


def no_longer_on(list_name: str, read: ListRead) -> list[WatchedShip]:
    """The entries that an earlier edition of a list gave, and that this one lacks."""
    its = (ship for ship in workspace().watch_list.all() if ship.list_name == list_name[:LONGEST_LIST_NAME])
    return [ship for ship in its if ship.ids[0] not in read.notes] if list_name and read.notes else []


def watched(dataset_id: str | None) -> Entries:
    """The entries that hold in this data set, or in any, by each MMSI and "IMO 9074729" that they mean."""
    entries = tuple(workspace().watch_list.all(dataset_id))
    return _watched(entries, dataset_id, same_ship.revisions()) if entries else {}


@kept(4)
def _watched(entries: tuple[WatchedShip, ...], dataset_id: str | None, now: same_ship.Revisions) -> Entries:
    imos = same_ship.imo_numbers([ship.mmsi for ship in entries if not ship.imo])
    by_id: dict[str, list[WatchedShip]] = defaultdict(list)
    for ship in entries:
        for id_ in ship.ids + ([f"IMO {imos[ship.mmsi]}"] if not ship.imo and ship.mmsi in imos else []):
            by_id[id_].append(ship)
    given = same_ship.identities(now).filter(("IMO " + pl.col("value")).is_in(list(by_id)), field="imo")
    for mmsi, imo, heard_in in given["mmsi", "value", "dataset_id"].rows():
        if dataset_id is None or scope_of(mmsi, heard_in) in ("", dataset_id):
            by_id[mmsi] += [ship for ship in by_id[f"IMO {imo}"] if ship not in by_id[mmsi]]
    return dict(by_id)


def list_names(entries: Sequence[WatchedShip]) -> list[str]:
    return list(dict.fromkeys(ship.list_name for ship in entries if ship.list_name))


def badges(entries: Sequence[WatchedShip] | None) -> list[str]:
    """To stand beside a ship's name in a table."""
    return [f"★ {name}" for name in list_names(entries) or ["watched"]] if entries else []


def why_watched(entries: Sequence[WatchedShip]) -> str:
    def sentence(ship: WatchedShip) -> str:
        where = f"the list {ship.list_name}" if ship.list_name else "the watch list"
        return f"On {where} as {', '.join(filter(None, [ship.ids[0], ship.note.rstrip('.')]))}."

    return " ".join(dict.fromkeys(map(sentence, entries)))


def sightings() -> pl.DataFrame:
    """`mmsi, name, dataset_id, last`: when each data set last heard each watched MMSI, latest first."""
    ships = watched(None)
    known = same_ship.identities(same_ship.revisions()) if ships else same_ship.NOBODY
    known = known.filter(pl.col("mmsi").is_in(list(ships))).reverse()
    names = known.filter(field="name").group_by("mmsi").agg(name=pl.first("value"))
    heard = known.filter(field="mmsi").join(names, "mmsi", "left", maintain_order="left")
    holds = [
        any(ship.dataset_id in ("", heard_in) for ship in ships[mmsi])
        for mmsi, heard_in in heard["mmsi", "dataset_id"].rows()
    ]
    return heard.filter(pl.Series(holds, dtype=pl.Boolean)).select("mmsi", "name", "dataset_id", "last")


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

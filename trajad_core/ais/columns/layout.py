"""Which column of a table holds which field, and in what unit. Where that is in doubt, ask."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl

from trajad_core.ais.columns.names import field_of, meaning_of, spelled_out
from trajad_core.ais.columns.time_columns import (
    Clock,
    clock_of,
    doubts_about_time,
    fix_time,
    settle_time,
    time_parts,
    times_in_doubt,
)
from trajad_core.ais.columns.times import looks_like_times
from trajad_core.ais.columns.values import SEGMENT_ID, labels, nonzero_id, numbers, share_like, texts_of
from trajad_core.ais.columns.vocabulary import other_station
from trajad_core.ais.formats.table import FAULT, Table
from trajad_core.ais.options import FIELDS, UNITS, ImportOptions, Question
from trajad_core.ais.trajectories import SHIP_COLUMNS
from trajad_core.errors import TrajadError


@dataclass
class Layout:
    columns: dict[str, str]  # field -> column
    units: dict[str, str] = field(default_factory=dict)  # only those that the name or the analyst states
    clock: Clock = field(default_factory=Clock)
    date_order: str | None = None
    wrapped_negatives: bool = False  # MarineCadastre stores large courses and speeds as negative numbers
    ship_in_segment: bool = False  # the ship's column names a piece of a track, and begins with the MMSI
    # Further columns that complete a field: N/S and E/W beside a position, year to second of a time,
    # the distance to the stern beside that to the bow, other ids where the MMSI is lacking.
    parts: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def columns_of(self, *names: str) -> list[str]:
        """Each column that these fields are read from, once."""
        present = [name for name in names if name in self.columns]
        columns = [column for name in present for column in (self.columns[name], *self.parts.get(name, ()))]
        if "time" in present and self.clock.half_day:
            columns.append(self.clock.half_day)
        return list(dict.fromkeys(columns))

    @property
    def has_positions(self) -> bool:
        return "position" in self.columns or {"lat", "lon"} <= self.columns.keys()


@dataclass(frozen=True, eq=False)
class Preview:
    """What to show an analyst who is choosing columns."""

    file: str
    first_rows: pl.DataFrame  # as text
    columns: dict[str, str]


def preview_of(table: Table, columns: dict[str, str]) -> Preview:
    head = table.head.drop(FAULT, strict=False).head(5)
    texts = [
        pl.Series(cells.name, ["…"] * len(cells))
        if cells.dtype.is_nested() or cells.dtype == pl.Binary
        else cells.cast(pl.String)
        for cells in head
    ]
    return Preview(table.name, pl.DataFrame(texts), columns)


def suggest_columns(table: Table, options: ImportOptions) -> dict[str, str]:
    """The analyst's choices, then what names and values say. Fields in doubt are left out."""
    if table.standard:
        return {name: name for name in FIELDS if name in table.head and options.mapping.get(name) != ""}
    head = _ships_rows(table.head.drop(FAULT, strict=False))
    chosen = {name: found for name, column in options.mapping.items() if (found := _find(column, head))}
    named: dict[str, list[tuple[bool, tuple[int, ...], str]]] = defaultdict(list)
    for column in head.columns:
        is_flat = head[column].dtype != pl.List and head[column].dtype != pl.Array
        if (
            column not in chosen.values()
            and is_flat
            and (meaning := meaning_of(column) or fix_time(head[column]))
        ):
            name = "station" if _holds_message_types(head[column]) else meaning.field
            doubts = doubts_about_time(head[column], head) if name == "time" else ()
            is_local = bool(re.search(r"\b(local|lt)\b", spelled_out(column)))
            named[name].append((not _fits(name, head[column]), (is_local, *doubts, meaning.rank), column))
    best = {name: sorted(found) for name, found in named.items()}
    for name, ((unfit, rank, column), *others) in best.items():
        tie = name in ("lat", "lon", "time") and others and others[0][:2] == (unfit, rank)
        if not (tie and not head[column].equals(head[others[0][2]])) and not (unfit and name == "position"):
            chosen.setdefault(name, column)

    spare = [column for column in head.columns if column not in chosen.values()]
    if "mmsi" not in chosen:
        like_mmsi = [column for column in spare if share_like(head[column], r"^[2-7]\d{8}(\.0)?$") > 0.8]
        ids = [chosen.get(name) for name in ("id", "imo", "callsign", "name", "trajectory_id")]
        like_mmsi = (
            like_mmsi
            or [
                column
                for column in filter(None, ids)
                if share_like(head[column], rf"{SEGMENT_ID}|^[2-7]\d{{8}}$") > 0.8
            ][:1]
        )
        repeating = [column for column in ids if column and _names_ships(head[column])]
        # Ships without an IMO number have 0 or a blank, and must not become one ship.
        repeating.sort(key=lambda column: labels(head[column], nonzero_id).has_nulls())
        if candidates := like_mmsi[:1] * (len(like_mmsi) == 1) + repeating:
            chosen["mmsi"] = candidates[0]
    elif titles := [column for column in spare if column.lower() in ("vessel", "ship", "boat")]:
        chosen.setdefault("name", titles[0])
    for name, sides in _dimensions(head).items():
        chosen.setdefault(name, sides[0])
    settle_time(chosen, head, spare, options)
    if {"lat", "lon"} <= chosen.keys():
        chosen.pop("position", None)
    order = [name for name in FIELDS if name in chosen and options.mapping.get(name) != ""]
    return {name: chosen[name] for name in order}


def recognise(table: Table, options: ImportOptions, among_others: bool = False) -> Layout:
    """`among_others` allows a list of ships without positions, and a mapping meant for another file."""
    head = _ships_rows(table.head.drop(FAULT, strict=False))
    listed = f"Its columns are: {', '.join(head.columns[:30])}."
    for name, column in options.mapping.items():
        if column and not _find(column, head) and not among_others:
            raise Question(f'{table.name} has no column "{column}" for {name}. {listed}', "mapping")

    layout = Layout(suggest_columns(table, options), date_order=options.date_order)
    columns = layout.columns
    layout.ship_in_segment = "mmsi" in columns and share_like(head[columns["mmsi"]], SEGMENT_ID) > 0.8
    if table.standard:
        layout.clock = Clock(options.time_zone)
        return layout
    layout.parts = {
        name: sides[1:] for name, sides in _dimensions(head).items() if columns.get(name) == sides[0]
    }
    if "mmsi" in columns:
        layout.parts["mmsi"] = _other_ids(columns, head)
    if not layout.has_positions:
        if among_others and lists_ships(columns, head):
            layout.notes.append(f"{table.name} has no positions and was read as a list of ships.")
            return layout
        raise Question(
            f"Cannot tell which columns of {table.name} hold latitude and longitude. {listed} Choose them.",
            "mapping",
        )
    if "position" in columns and share_like(head[columns["position"]], "(?i)linestring") > 0.5:
        raise TrajadError(
            f'Column "{columns["position"]}" of {table.name} holds lines. '
            "Save them as GeoJSON or a GeoPackage."
        )
    for name, column in columns.items():
        stated = meaning.unit if (meaning := meaning_of(column)) and name != "time" else None
        if (unit := options.units.get(name, stated)) in UNITS.get(name, ()):
            layout.units[name] = str(unit)
    for name, letters in (("lat", "NS"), ("lon", "EW")):
        if found := [
            cells.name
            for cells in head
            if _is_hemisphere(cells.name, columns.get(name), head)
            and share_like(cells, f"^[{letters}]$") == 1
        ]:
            layout.parts[name] = found[:1]
    if "time" in columns:
        if columns["time"] in (parts := time_parts(head)):
            layout.parts["time"] = parts
        layout.clock = clock_of(table, columns["time"], "date" in columns, options.time_zone)
        if layout.clock.unit:
            layout.units.setdefault("time", layout.clock.unit)
    elif "time" not in options.mapping and (found := times_in_doubt(head)):
        raise Question(
            f"{table.name} has several columns of times ({', '.join(found)}). "
            "Choose the one that holds the time of each position.",
            "mapping",
        )

    words = {re.sub(r"\W", "", spelled_out(column)) for column in head.columns}
    if "typeofmobile" in words:  # the Danish Maritime Authority
        layout.date_order = layout.date_order or "day-first"
    if "cog" in columns:
        courses = numbers(head[columns["cog"]])
        beyond_signed = (courses < 0).any() and (courses.abs() > 180).any()
        layout.wrapped_negatives = "basedatetime" in words or bool(beyond_signed)
    return layout


def _find(column: str, head: pl.DataFrame) -> str | None:
    if column in head.columns:
        return column
    return next((name for name in head.columns if name.lower() == column.lower().lstrip("# ").strip()), None)


def _fits(name: str, cells: pl.Series) -> bool:
    if name == "time":
        return looks_like_times(cells)
    if name == "position":
        return cells.dtype == pl.Binary or share_like(cells, r"(?i)point|linestring|^0[01][0-9a-f]{40}") > 0.5
    if name == "ship_type" and share_like(cells, r"(?i)^(class.?)?[ab]$") > 0.9:  # that of the transponder
        return False
    return not texts_of(cells).is_empty()


def _is_hemisphere(column: str, degrees: str | None, head: pl.DataFrame) -> bool:
    follows = degrees is not None and head.get_column_index(column) == head.get_column_index(degrees) + 1
    return follows or re.search(r"(?i)^(n.?s|e.?w)$|hemi|^(lat|lon)", column) is not None


def _holds_message_types(cells: pl.Series) -> bool:
    """Decoders call the message's number "type", and GeoJSON the shape. 6 to 8 are rather ship types."""
    kinds = r"(?i)^(ais\W?)?([1-9]|1\d|2[0-7])$|^class.?[ab]|^base.?station|report$"
    kinds += r"|^(aton|position|static.?data|feature(collection)?|point)$"
    is_named_so = cells.name.lower().rpartition(".")[2] == "type"
    return is_named_so and share_like(cells, kinds) > 0.9 and share_like(cells, "^[6-8]$") < 0.5


def _ships_rows(head: pl.DataFrame) -> pl.DataFrame:
    """Without base stations: only their messages hold a date, which must not pass for the ships'."""
    for cells in head:
        if not cells.dtype.is_nested() and (field_of(cells.name) == "station" or _holds_message_types(cells)):
            ships = labels(head[cells.name], other_station).is_null()
            head = head.filter(ships) if ships.any() else head
    return head


def lists_ships(columns: dict[str, str], head: pl.DataFrame) -> bool:
    """Static messages may have times. So have positions under unknown names, which must be asked about."""
    moves = columns.keys() & {"sog", "cog", "heading"} or any(
        share_like(cells, r"^\W?\d{1,3}[.,]\d{3}|°") > 0.5 for cells in head
    )
    return "mmsi" in columns and bool(columns.keys() & SHIP_COLUMNS) and not ("time" in columns and moves)


def _dimensions(head: pl.DataFrame) -> dict[str, list[str]]:
    """AIS gives no length and width, but the distances from the aerial to the four sides, A to D."""
    words = {
        re.sub(
            r"^(dim(ension)?)?(to)?", "", re.sub(r"\W", "", spelled_out(column.rpartition(".")[2]))
        ): column
        for column in head.columns
    }
    lettered = words.keys() >= set("abcd")
    sides = {
        "length": "ab" if lettered else ("bow", "stern"),
        "width": "cd" if lettered else ("port", "starboard"),
        "to_bow": "a" if lettered else ("bow",),
    }
    return {name: [words[side] for side in both] for name, both in sides.items() if words.keys() >= set(both)}


def _names_ships(cells: pl.Series) -> bool:
    """A row number is different in every row; a ship comes back."""
    texts = texts_of(cells)
    return len(texts) > 0 and texts.n_unique() < len(texts) and len(texts) * 2 >= min(len(cells), 1000)


def _other_ids(columns: dict[str, str], head: pl.DataFrame) -> list[str]:
    """The columns that may tell a ship whose MMSI is 0 or blank, the best first."""
    given = labels(head[columns["mmsi"]], nonzero_id)
    if share_like(given, r"^\d{1,6}$") > 0.5:  # ships that are numbered, perhaps from 0
        return []
    # Each further column slows the import, so a call sign is read only where the first rows need it.
    fields = ("mmsi", "id", "imo", *["callsign"] * given.has_nulls(), "name")
    return [
        cells.name
        for name in fields
        for cells in head.drop(columns["mmsi"])
        if field_of(cells.name) == name and not cells.dtype.is_nested()
        if name != "id" or (given.has_nulls() and _names_ships(cells))
    ]

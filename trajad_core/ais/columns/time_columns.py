"""Which columns hold the time of a report, and what their names and neighbours say about reading it."""

import re
from calendar import timegm
from dataclasses import dataclass

import polars as pl

from trajad_core.ais.columns.names import Meaning, field_of, spelled_out
from trajad_core.ais.columns.times import SPREADSHEET_1970, ZONE_HOURS, looks_like_times
from trajad_core.ais.columns.values import share_like, texts_of
from trajad_core.ais.formats.table import Table
from trajad_core.ais.formats.text import SENTENCE
from trajad_core.ais.options import ImportOptions, Question

# India, Ireland or Israel; China, Cuba or Chicago; and so on.
_SHARED_LETTERS = ("IST", "CST", "AST", "GST")
AMBIGUOUS_ZONE = rf" ({'|'.join(_SHARED_LETTERS)})\s*$"
_NOT_A_REPORT_TIME = re.compile(r"\b(eta|etd|ata|atd|arrival|departure|built|first|start|end)\b")
_OF_THE_FIX = re.compile(r"\b(pos|posn|position|postime|fix|gps|dynamic)\b")
_OF_SOMETHING_ELSE = re.compile(
    r"\b(static|voyage|update\w*|poll\w*|fetch\w*|scrape\w*|query|request\w*|export\w*|creat\w*|insert\w*"
    r"|ingest\w*|modified|processed|server|db)\b"
)
_UNNAMED_RANK = 10**6
_LOCAL = re.compile(
    rf"\b(local|lt|lokal\w*|utc|gmt|{'|'.join([*_SHARED_LETTERS, *ZONE_HOURS]).lower()}"
    r"|(europe|america|asia|africa|australia|pacific)/\w+)\b"
)
_SAYS_ITS_ZONE = r"(Z|[A-Z]{3}|:\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?)$|^1\d{9}"
_CLOCK_ONLY = r"^\s*\d{1,2}[:.]\d\d([:.]\d\d([.,]\d+)?)?\s*([AaPp][Mm]|Z|UTC)?\s*$"
_COUNT = r"^1\d{9}(\d{3})?(\.\d+)?$"  # of seconds or milliseconds since 1970
_TIME_WORD = re.compile(r"time|date|stamp|epoch|unix|utc|gmt|hhmm|yymm|rece?iv|\b(ts|rx|at)\b")
# A spreadsheet keeps a date with midnight after it, and a time of day with its day zero before it.
_MIDNIGHT, DAY_ZERO = r"[T ]00:00(:00(\.0+)?)?Z?$", r"^(1899|1900|1904)-\d\d-\d\d[T ]"
_ZONE_COLUMN = re.compile(r"time ?zone|\btz\b|(utc|gmt) ?offset")
_COUNTED_FROM = re.compile(
    r"\b(milliseconds|seconds|minutes|hours) since "
    r"([12]\d{3})-(1[0-2]|0?[1-9])-(\d\d?)(?:[ t](\d\d?):(\d\d))?"
)
_COUNT_UNITS = {"milliseconds": "ms", "seconds": "s", "minutes": "min", "hours": "h"}


@dataclass(frozen=True)
class Clock:
    zone: str | None = None
    half_day: str | None = None  # the column that says AM or PM
    unit: str | None = None  # of a count, where the name states it
    origin_s: float = 0  # from which that count runs
    ambiguous_zone: bool = False  # the cells name a zone by letters, and `zone` says which is meant


def time_parts(head: pl.DataFrame) -> list[str]:
    """The columns year, month, day, hour, minute and perhaps second, if a table has them."""
    short = {column.lower().removesuffix("s"): column for column in head.columns}
    parts = [
        short.get(word, short.get(word[:3], ""))
        for word in ("year", "month", "day", "hour", "minute", "second")
    ]
    return [column for column in parts if column] if all(parts[:5]) else []


def _unclaimed_times(head: pl.DataFrame, columns: list[str]) -> list[str]:
    # A receiver's record has counters and addresses of ten digits, so there a count needs a time's name.
    of_a_receiver = any(share_like(cells, f"{SENTENCE}|^AIS-catcher$") for cells in head)
    return [
        cells.name
        for cells in _perhaps_of_reports(head, columns)
        if (
            share_like(cells, r"\d:\d\d") > 0.5
            or (share_like(cells, _COUNT) > 0.5 and (_is_named_as_time(cells) or not of_a_receiver))
        )
        and looks_like_times(cells)
    ]


def _perhaps_of_reports(head: pl.DataFrame, columns: list[str]) -> list[pl.Series]:
    return [head[column] for column in columns if not _NOT_A_REPORT_TIME.search(spelled_out(column))]


def _is_named_as_time(cells: pl.Series) -> bool:
    return _TIME_WORD.search(spelled_out(cells.name)) is not None


def bare_dates(texts: pl.Series) -> pl.Series:
    """Without what a spreadsheet makes of a date: midnight after it, or the number of its day."""
    texts = texts.str.replace(_MIDNIGHT, "")
    day_number = texts.str.extract(r"^([3-6]\d{4})(?:[.,]0+)?$").cast(pl.Int32)
    return (day_number - SPREADSHEET_1970).cast(pl.Date).cast(pl.String).fill_null(texts)


def _halves(head: pl.DataFrame, columns: list[str]) -> tuple[list[str], list[str]]:
    """By their values: the columns of dates alone, and those of times of day alone."""
    dates, clocks = [], []
    for cells in _perhaps_of_reports(head, columns):
        # Without separators, a date or a time of day is just a number, unless its name says more.
        if share_like(cells, r"^-?\d+([.,]\d+)?$") > 0.5 and not _is_named_as_time(cells):
            continue
        texts = texts_of(cells)
        is_clock_number = share_like(texts, r"^\d{5}$") > 0.5 and "date" not in spelled_out(cells.name)
        if looks_like_times(bare_dates(texts) + " 12:00") and not is_clock_number:
            dates.append(cells.name)
        elif share_like(texts.str.replace(DAY_ZERO, ""), rf"{_CLOCK_ONLY}|^\d{{4,6}}$") > 0.5:
            clocks.append(cells.name)
    return dates, clocks


def times_in_doubt(head: pl.DataFrame) -> list[str]:
    """Where no time was found: the columns that may hold it, or a half of it."""
    dates, clocks = _halves(head, head.columns)
    return _unclaimed_times(head, head.columns) or ([*dates, *clocks] if dates and clocks else [])


def fix_time(cells: pl.Series) -> Meaning | None:
    """For a column of times with a name of its own that speaks of the position, such as `pos_rx_utc`."""
    if _OF_THE_FIX.search(spelled_out(cells.name)) and _unclaimed_times(cells.to_frame(), [cells.name]):
        return Meaning("time", _UNNAMED_RANK, None)
    return None


def doubts_about_time(cells: pl.Series, head: pl.DataFrame) -> tuple[bool, ...]:
    """Why this may be the time of a static message, an update or a poll, the gravest reason first."""
    first_of = {field_of(column): column for column in reversed(head.columns)}
    stands_still = is_rare = False
    if {"mmsi", "lat"} <= first_of.keys() and not cells.dtype.is_nested():  # while the ship sails on
        ship, lat = (head[first_of[name]].head(1000) for name in ("mmsi", "lat"))
        rows = pl.DataFrame({"ship": ship, "lat": lat, "time": cells.head(1000)})
        is_rare = 2 * rows.drop_nulls().height < rows["lat"].count()  # only some kinds of message have it
        rows = rows.drop_nulls()
        stands_still = rows.n_unique(["ship", "time"]) < 0.3 * rows.n_unique(["ship", "time", "lat"])
    words = spelled_out(cells.name)
    # In nested records each part has a time of its own.
    beside_lat = {column.rpartition(".")[0] for column in head.columns if field_of(column) == "lat"}
    is_apart = cells.name.rpartition(".")[0] not in beside_lat
    of_something_else = bool(_OF_SOMETHING_ELSE.search(words))
    return is_rare, stands_still, not _OF_THE_FIX.search(words), of_something_else, is_apart


def settle_time(chosen: dict[str, str], head: pl.DataFrame, spare: list[str], options: ImportOptions) -> None:
    """Leave a full time in `time`, or the two halves of one in `date` and `time`."""
    if not ("time" in chosen and looks_like_times(head[chosen["time"]])):
        _choose_halves(chosen, head, spare)
    time, date = chosen.get("time"), chosen.get("date")
    if time and looks_like_times(head[time]):
        if "date" not in options.mapping:
            chosen.pop("date", None)
    elif "time" in options.mapping or (
        time and date and share_like(head[time], r"\d[:.]\d\d|^\d{4,6}$") > 0.5
    ):
        return
    elif date and looks_like_times(head[date]) and share_like(head[date], _MIDNIGHT) < 1:
        chosen["time"] = chosen.pop("date")
    elif parts := time_parts(head):
        chosen["time"] = parts[3]
        chosen.pop("date", None)
    elif len(found := _unclaimed_times(head, spare)) == 1:
        chosen["time"] = found[0]
        chosen.pop("date", None)
    elif date:
        clocks = [column for column in spare if share_like(head[column], _CLOCK_ONLY) > 0.5]
        chosen["time"] = clocks[0] if len(clocks) == 1 else chosen.pop("date")
    elif time and texts_of(head[time]).is_empty():  # as in our own export of such a file
        del chosen["time"]


def _choose_halves(chosen: dict[str, str], head: pl.DataFrame, spare: list[str]) -> None:
    """A date and a time of day under names of their own, if there is one of each and no full time."""
    dates, clocks = _halves(head, spare)
    found = {"date": dates, "time": clocks} | {name: [column] for name, column in chosen.items()}
    has_full_time = set(_unclaimed_times(head, [*spare, *found["date"]])) - set(
        _halves(head, found["date"])[0]
    )
    if len(found["date"]) == len(found["time"]) == 1 and not has_full_time:
        chosen["date"], chosen["time"] = found["date"][0], found["time"][0]


def clock_of(table: Table, column: str, has_date_column: bool, zone: str | None) -> Clock:
    """`zone` is the analyst's. A name such as "Time (UTC+2)" overrules it."""
    cells, words = table.head[column], spelled_out(column)
    named = f'Column "{column}" of {table.name}'
    if not has_date_column and share_like(cells, _CLOCK_ONLY.replace("[:.]", ":")) > 0.5:
        raise Question(
            f'{named} has no date (row {table.first_row}: "{texts_of(cells)[0]}"). '
            "Choose the column that holds the date.",
            "mapping",
        )
    if count := _COUNTED_FROM.search(words):
        year, month, day, hour, minute = (int(number) for number in count.groups("0")[1:])
        return Clock(unit=_COUNT_UNITS[count[1]], origin_s=timegm((year, month, day, hour, minute, 0)))

    ambiguous = share_like(cells, AMBIGUOUS_ZONE) > 0
    if offset := re.search(r"\b(?:utc|gmt) ?([+-])0?(\d{1,2})(?::00)?(?![\d:])", words):
        zone = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{offset[2]}"  # those names flip the sign
    elif re.search(r"\b(utc|gmt)\b(?! ?[+-])", words):
        zone = "UTC"
    elif not zone and ambiguous:
        raise Question(f"{named} names its time zone by letters that several share. Choose it.", "time_zone")
    elif not zone and not _is_zoned(cells):
        if _LOCAL.search(words):
            raise Question(f"{named} holds local times. Choose their time zone.", "time_zone")
        if other := _zone_column(table.head):
            raise Question(
                f'{named} may hold local times, as column "{other}" names a time zone. Choose it, or UTC.',
                "time_zone",
            )
    texts = (each for each in table.head if not each.dtype.is_numeric())
    halves = [each.name for each in texts if share_like(each, r"(?i)^[ap]\.?m\.?$") == 1]
    has_half = share_like(cells, r"(?i)[ap]\.? ?m") > 0
    return Clock(zone, halves[0] if halves and not has_half else None, ambiguous_zone=ambiguous)


def _is_zoned(cells: pl.Series) -> bool:
    return share_like(cells, _SAYS_ITS_ZONE) >= 0.5


def _zone_column(head: pl.DataFrame) -> str | None:
    """A column that names a zone other than UTC."""
    for cells in head:
        if _ZONE_COLUMN.search(spelled_out(cells.name)):
            is_utc = texts_of(cells).str.contains(r"(?i)^(etc/)?(utc|gmt|z)?[+-]?[0:.]*$")
            if not is_utc.all():
                return cells.name
    return None

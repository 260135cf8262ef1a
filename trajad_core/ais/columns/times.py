"""Times in whatever way a file writes them, turned into UTC."""

import re
from collections.abc import Callable

import polars as pl

from trajad_core.ais.columns.values import numbers
from trajad_core.ais.options import UNITS
from trajad_core.ais.trajectories import UTC_TIME

_NAIVE = pl.Datetime("ms")
_YEARS_MS = (0, 4_102_444_800_000)  # 1970 to 2100; outside lie placeholders and misread years
SPREADSHEET_1970 = 25_569  # in days since 1899-12-30
DIGITS_TO_THE_MINUTE = (1.99e11, 2.1e11)  # a time such as 202406150930, as a number
ZONE_HOURS = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "WET": 0, "WEST": 1, "MSK": 3, "JST": 9, "SGT": 8}
ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MDT": -6, "PST": -8, "PDT": -7}
ZONE_HOURS |= {"BST": 1, "MST": -7, "AKST": -9, "AKDT": -8, "HST": -10, "HKT": 8, "KST": 9, "AWST": 8}
ZONE_HOURS |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "SAST": 2, "BRT": -3}

_NUMERIC_DATE = r"^\s*(\d{1,2})([-/. ])(\d{1,2})[-/. ](\d{4}|\d{2})(?:\D|$)"
_DATE_LAYOUTS = (
    (r"\d{4}(\W)\d{1,2}(\W)\d{1,2}", r"%Y\1%m\2%d"),
    (r"(?:19|20)\d{6}", "%Y%m%d"),
    (r"\d{1,2}(\W*)[A-Za-z]{3,9}(\W*)\d{4}", r"%d\1%B\2%Y"),
    (r"\d{1,2}(\W*)[A-Za-z]{3,9}(\W*)\d{2}", r"%d\1%B\2%y"),
    (r"[A-Za-z]{3,9}(\W+)\d{1,2}(\W+)\d{4}", r"%B\1%d\2%Y"),
    (r"\d{4}(\W)[A-Za-z]{3,9}(\W)\d{1,2}", r"%Y\1%B\2%d"),
)
_ORDERED_DATES = {
    "day-first": r"%d\2%m\2{}",
    "month-first": r"%m\2%d\2{}",
    "year-first": r"%y\2%m\2%d",
}
_CLOCK = re.compile(
    r"(?P<gap>[T_\W]{0,3}?)\d{1,2}(?P<mark>[-:.]?)\d\d(?P<seconds>(?P=mark)\d\d(?P<fraction>\.\d+)?)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<space> ?(?:UTC|GMT)?)"
    r"(?P<offset>[+-]\d\d(?::?\d\d)?)?(?P<tail> ?(?:Z|UTC|GMT))?"
)

# Asked for the order of day and month, with a value that needs it, only when a file has such dates.
DateOrder = Callable[[str], str]


def parse_times(cells: pl.Series, order: DateOrder, unit: str | None = None) -> pl.DataFrame:
    """`time` as written, null where unreadable, and `zoned`: whether it is known to be UTC already."""
    if isinstance(cells.dtype, pl.Datetime):
        zoned = cells.dtype.time_zone is not None
        time = cells.dt.epoch("us").to_frame().select((pl.first() + 500) // 1000).to_series()
        return pl.DataFrame({"time": _plausible(time.cast(_NAIVE))}).with_columns(zoned=zoned)
    if cells.dtype.is_numeric():
        return _from_numbers(cells.cast(pl.Float64), unit)

    cells = cells.cast(pl.String)
    if len(cells) > 1000 and (moments := cells.rle_id())[-1] < len(cells) // 4:  # a file in time order
        return _from_text(cells.filter(moments.diff().fill_null(1) > 0), order, unit)[moments]
    return _from_text(cells, order, unit)


def order_shown_by(cells: pl.Series) -> dict[str, str]:
    """The orders of day and month that these cells prove, each with a cell that proves it."""
    cells = cells.cast(pl.String).unique(maintain_order=True)
    parts = cells.str.extract_groups(_NUMERIC_DATE).struct.unnest()
    first, second = parts[:, 0].cast(pl.Int32, strict=False), parts[:, 2].cast(pl.Int32, strict=False)
    proofs = {
        "day-first": cells.filter(first.is_between(13, 31) & (second <= 12)),
        "month-first": cells.filter(second.is_between(13, 31) & (first <= 12)),
    }
    return {order: proof[0] for order, proof in proofs.items() if len(proof)}


def looks_like_times(cells: pl.Series) -> bool:
    """Whether most of these cells hold a date with a time of day."""
    cells = cells.drop_nulls().head(50)
    if cells.is_empty() or cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Boolean):
        return False
    in_doubt: list[str] = []  # the dates that day first may be wrong for

    def day_first(text: str) -> str:
        in_doubt.append(text)
        return "day-first"

    def are_read(order: DateOrder) -> bool:
        return parse_times(cells, order)["time"].count() * 2 >= len(cells)

    return are_read(day_first) or (bool(in_doubt) and are_read(lambda _: "month-first"))


def to_utc(times: pl.DataFrame, zone: str | None, ambiguous: str = "null") -> pl.Series:
    """Finish `parse_times`. By default the hour that comes twice when clocks go back is left null."""
    as_utc = pl.col("time").cast(pl.Int64).cast(UTC_TIME)
    if zone in (None, "UTC"):
        return times.select(as_utc).to_series()
    local = pl.col("time").dt.replace_time_zone(zone, ambiguous=pl.lit(ambiguous), non_existent="null")
    return times.select(
        pl.when("zoned").then(as_utc).otherwise(local.dt.convert_time_zone("UTC"))
    ).to_series()


def _plausible(time: pl.Series) -> pl.Series:
    outside = ~time.to_physical().is_between(*_YEARS_MS).fill_null(True)
    return time.set(outside, None) if outside.any() else time


def _from_numbers(values: pl.Series, unit: str | None) -> pl.DataFrame:
    value = pl.col("value")
    digits = value.cast(pl.Int64, strict=False).cast(pl.String)
    serial = value.is_between(30_000, 73_000)  # a spreadsheet's days, 1982 to 2099
    to_minute, to_second = value.is_between(*DIGITS_TO_THE_MINUTE), value.is_between(1.99e13, 2.1e13)
    frame = values.to_frame("value")
    if unit:
        time_ms, zoned = value * UNITS["time"][unit] * 1000, pl.lit(True)
    else:
        # Seconds, milli-, micro- or nanoseconds since 1970: only one of them gives a date after 1973.
        time_ms = pl.when(value >= 1e8).then(value * 1000 / 1000 ** ((value.log10() - 8) // 3))
        time_ms = (
            pl.when(serial).then(((value - SPREADSHEET_1970) * 86_400).round() * 1000).otherwise(time_ms)
        )
        zoned = ~(serial | to_minute | to_second)
        if frame.select((to_minute | to_second).any()).item():
            written = digits.str.pad_end(14, "0").str.to_datetime(
                "%Y%m%d%H%M%S", time_unit="ms", strict=False
            )
            time_ms = pl.when(to_minute | to_second).then(written.cast(pl.Int64)).otherwise(time_ms)
    times = frame.select(time=time_ms.round().cast(pl.Int64, strict=False).cast(_NAIVE), zoned=zoned)
    return times.with_columns(_plausible(times["time"]))


def _from_text(cells: pl.Series, order: DateOrder, unit: str | None) -> pl.DataFrame:
    """Learn a layout from a cell still unread, read all that share it, and repeat."""
    time = pl.Series("time", dtype=pl.Int64).extend_constant(None, len(cells))
    zoned = pl.repeat(False, len(cells), eager=True).alias("zoned")
    unread = pl.DataFrame({"text": cells}).with_row_index("at").drop_nulls()

    def take(found: pl.Series, is_utc: pl.Series | bool) -> None:
        nonlocal unread
        read = found.is_not_null()
        at = unread["at"].filter(read)
        time.scatter(at, found.cast(pl.Int64).filter(read))
        zoned.scatter(at, is_utc if isinstance(is_utc, bool) else is_utc.filter(read).fill_null(False))
        unread = unread.filter(~read)

    for tidy in (False, True):
        if tidy and unread.height:
            take(*_from_numbers(numbers(unread["text"]), unit))
            unread = unread.with_columns(_tidied(unread["text"]))
            if time.count() > unread.height:  # among full times, R writes midnight as a bare date
                unread = unread.with_columns(pl.col("text").str.replace(r"^\d{4}-\d\d-\d\d$", "$0 00:00"))
        tried: set[str] = set()
        while unread.height:
            sample = unread["text"].gather_every(max(unread.height // 40, 1))
            layouts = (_layout_of(text, order) for text in sample)
            if (layout := next((new for new in layouts if new and new not in tried), None)) is None:
                break
            tried.add(layout)
            found = unread["text"].str.to_datetime(layout, time_unit="ms", strict=False, cache=False)
            take(_plausible(found), layout.endswith(("z", "Z", "UTC", "GMT")))
    return pl.DataFrame([time.cast(_NAIVE), zoned])


def _tidied(text: pl.Series) -> pl.Series:
    return (
        text.str.normalize("NFKC")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars(" '\"")
        .str.replace(r"(?i)(\d ?[ap])\. ?m\.?", "${1}m")
        .str.replace(r"(?:오전|上午|午前) ?([\d:]+)$", "$1 AM")
        .str.replace(r"(?:오후|下午|午後) ?([\d:]+)$", "$1 PM")
        .str.replace(r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? ", "")
        .str.replace(r"^([A-Za-z]{3} \d+) ([\d:]+)( [A-Z]+)? (\d{4})$", "$1 $4 $2$3")  # as `date` prints it
        .str.replace(r"^(\d\d?:\d\d(?::\d\d)?),? (\d+[-/.]\d+[-/.]\d+)$", "$2 $1")
        .str.replace(r"(:\d\d)[,:](\d{3,})", "$1.$2")
        .str.replace(r"\s*[(\[](UTC|GMT)[)\]]$", " UTC")
        .str.replace(r"(\dZ|[+-]\d\d:?\d\d) ?([A-Z]{3,4}|[(\[].*[)\]])$", "$1")
        .str.replace(r"([TC] ?[+-])(\d)$", "${1}0$2")
        .str.replace_many({f" {name}": f" {hours:+03d}" for name, hours in ZONE_HOURS.items()})
    )


def _layout_of(text: str, order: DateOrder) -> str | None:
    """The strptime layout of one date with its time of day."""
    if text.isdigit():
        return None
    if date := re.match(_NUMERIC_DATE.replace(r"^\s*", "").replace(r"(?:\D|$)", r"(?!\d)"), text):
        if not _CLOCK.fullmatch(text, date.end()):
            return None
        layout = date.expand(_ORDERED_DATES[order(text)].format("%Y" if len(date[4]) == 4 else "%y"))
    else:
        matches = ((re.match(pattern, text), layout) for pattern, layout in _DATE_LAYOUTS)
        date, layout = next((match for match in matches if match[0]), (None, ""))
        if date is None:
            return None
        layout = date.expand(layout)
    if not (clock := _CLOCK.fullmatch(text, date.end())) or "%" in text:
        return None
    mark = clock["mark"]
    return "".join(
        [
            f"{layout}{clock['gap']}{'%I' if clock['half'] else '%H'}{mark}%M",
            f"{mark}%S" if clock["seconds"] else "",
            "%.f" if clock["fraction"] else "",
            f"{clock['half'][:-2]}%p" if clock["half"] else "",
            clock["space"],
            "%#z" if clock["offset"] else "",
            clock["tail"] or "",
        ]
    )

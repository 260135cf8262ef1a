"""Cells, as people and spreadsheets write them, turned into numbers, ids and text."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

import numpy as np
import polars as pl

from trajad_core.ais.columns.vocabulary import is_unknown
from trajad_core.errors import TrajadError

_GROUPED = r"\d{1,3}(?:[,.' ]\d{3}){2,}"
_DEGREES_MINUTES = (
    r"^(?<before>[NSEW-])?\s*(?<degrees>\d+(?:\.\d+)?)(?:[^\d.NSEW]+(?<minutes>\d+(?:\.\d+)?))?"
    r"(?:[^\d.NSEW]+(?<seconds>\d+(?:\.\d+)?))?[^\dA-Z]*(?<after>[NSEW])?$"
)
SEGMENT_ID = r"^(\d{9})[-_:/| ]."
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f]")


def numbers(cells: pl.Series, position: bool = False) -> pl.Series:
    """Floats, null where a cell is no finite number. A position may also be written as 54°31.2'N."""
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
    parsed = cells.cast(pl.Float64, strict=False)
    # Each further way of writing a number is tried only on the cells still unread.
    for read in (_decimal_comma, _typeset, *([_degrees_minutes] if position else [])):
        if parsed.null_count() == cells.null_count():
            break
        unread = (parsed.is_null() & cells.is_not_null()).arg_true()
        parsed = parsed.scatter(unread, read(cells.gather(unread)))
    finite = parsed.is_finite()
    return parsed if finite.all() else parsed.set(~finite.fill_null(False), None)


def _decimal_comma(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _plain(cells: pl.Series) -> pl.Series:
    return (
        cells.str.replace_all("[º˚]", "°")
        .str.normalize("NFKC")
        .str.replace_all("[−–]", "-")
        .str.strip_chars()
    )


def _typeset(cells: pl.Series) -> pl.Series:
    text = (
        _plain(cells)
        .str.replace(r"(?i)\s*(kn|kts?|knots?|m|deg|°)$", "")
        .str.replace(r"^'", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    )
    # Thousands are grouped only in counts from 1970 and scaled positions; no other field gets that large.
    grouped = text.str.extract_groups(rf"^(-?{_GROUPED})(?:[.,](\d+))?$").struct.unnest()
    whole = grouped[:, 0].str.replace_all(r"[^-\d]", "") + "." + grouped[:, 1].fill_null("0")
    return _decimal_comma(whole.fill_null(text))


def _degrees_minutes(cells: pl.Series) -> pl.Series:
    text = _plain(cells).str.to_uppercase().str.replace_all(",", ".", literal=True)
    text = text.str.replace(
        r"^(\d{1,3})(\d\d\.\d+) ?([NS])$|^(\d{2,3})(\d\d\.\d+) ?([EW])$", "$1$4 $2$5$3$6"
    )  # GPS: ddmm.m
    degrees, minutes, seconds = (pl.col(name).cast(pl.Float64) for name in ("degrees", "minutes", "seconds"))
    seconds = seconds.fill_null(0)
    minutes = minutes.fill_null(0) + seconds / 60
    is_angle = (minutes < 60) & (seconds <= 60)  # programs round 59.96″ up to 60.0″
    sign = pl.when(pl.coalesce("before", "after").is_in(["S", "W", "-"])).then(-1).otherwise(1)
    parts = text.str.extract_groups(_DEGREES_MINUTES).struct.unnest()
    return parts.select(pl.when(is_angle).then(sign * (degrees + minutes / 60))).to_series()


def labels(cells: pl.Series, convert: Callable[[str], str | None] = str) -> pl.Series:
    """Tidied text as a Categorical. `convert` sees each distinct value once, never a blank one."""
    if not cells.dtype.is_numeric():
        cells = (cells if cells.dtype == pl.Categorical else cells.cast(pl.String)).cast(pl.Categorical)
    distinct = cells.unique().drop_nulls()
    written = distinct.cast(pl.String).to_list()
    meant = [_meaning(text, convert) for text in written]
    if meant == written and cells.dtype == pl.Categorical:
        return cells
    if not any(meant):
        return pl.Series(cells.name, dtype=pl.Categorical).extend_constant(None, len(cells))
    if cells.dtype == pl.Categorical:  # its codes are small, so a table is quicker than a search
        codes, unused = distinct.to_physical().to_numpy(), len(meant)
        place = np.full(codes.max() + 2, unused, np.uint32)
        place[codes] = np.arange(unused)
        at = place[cells.to_physical().fill_null(len(place) - 1).to_numpy()]
        return pl.Series(cells.name, [*meant, None], pl.Categorical).gather(at)
    return cells.to_physical().replace_strict(
        distinct.to_physical(), pl.Series(meant, dtype=pl.Categorical), default=None
    )


@lru_cache(maxsize=200_000)
def _meaning(text: str, convert: Callable[[str], str | None]) -> str | None:
    text = " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFKC", text)).split())
    text = re.sub(r"^'(?=[-=+@\d])", "", text)  # the mark that keeps a spreadsheet from computing a cell
    return None if is_unknown(text) else convert(text)


def identifier(text: str) -> str:
    """An id as it is, except for what a spreadsheet does to long numbers."""
    if re.fullmatch(rf"({_GROUPED}|\d+)([.,]0+)?", text):
        return re.sub(r"\D", "", re.sub(r"[.,](0{1,2}|0{4,})$", "", text))
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d{1,2}|\d[.,]\d+[eE]\d{1,2}", text):
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    return text


def ship_id(text: str) -> str:
    if re.fullmatch(r"\d[.,]\d{1,2}E\+0?8", text):
        raise TrajadError(
            f'A spreadsheet has rounded the MMSIs to "{text}", so ships cannot be told apart. '
            "Use the original file, or format the column as text before saving."
        )
    # Some exports pad an MMSI to nine digits and others do not. A shore station is known only by its 00.
    return re.sub(r"^(?=\d{9}$)(?!00[2-7])0+(?=\d)", "", identifier(text))


def ship_of_segment(text: str) -> str:
    """The MMSI in an id such as 261000001-2025-03-14T10:00:00Z-1."""
    return ship_id(found[1] if (found := re.match(SEGMENT_ID, text)) else text)


def check_whole_ids(cells: pl.Series) -> None:
    if cells.dtype == pl.Float32 and (cells > 2**24).any():
        raise TrajadError(
            f'Column "{cells.name}" holds 32-bit floats, which round many MMSIs to the same number. '
            "Export it again as whole numbers or text."
        )


def ais_text(text: str) -> str | None:
    """A name or destination without the @ signs that pad it on the air, and the junk after them."""
    # Other text was typed by someone, such as an address: AIS has no lower case.
    if "@@" in text[1:] or re.fullmatch(r"[ -?A-_][ -_]*", text):
        text = text.partition("@")[0]
    return text.rstrip("@ ") or None


def nonzero_id(text: str) -> str | None:
    """A ship without an MMSI, IMO number or call sign often has 0 for it."""
    return None if re.fullmatch(r"(?i)(imo)?[0.,\s]*", text) else ship_id(text)


def imo_number(text: str) -> str | None:
    digits = identifier(re.sub(r"(?i)^imo\W*", "", text))
    return digits if digits.isdigit() and int(digits) else None


def texts_of(cells: pl.Series) -> pl.Series:
    """The first cells that are not blank, as text."""
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return pl.Series(dtype=pl.String)
    texts = cells.head(1000).cast(pl.String).str.strip_chars().drop_nulls()
    return texts.filter(texts != "")


def share_like(cells: pl.Series, pattern: str) -> float:
    texts = texts_of(cells)
    return int(texts.str.contains(pattern).sum()) / max(len(texts), 1)

"""What messages say. Position reports have a fixed layout, and are decoded a column at a time."""

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.formats.table import FAULT, FAULTS
from trajad_core.ais.summary import Reason

BASE_STATION = 4
_OTHER_STATIONS = (BASE_STATION, 9, 21)  # and aircraft, aid to navigation
_WITH_PARTICULARS = (5, 19, 24)
_SHIP_TYPE_BIT = {5: 232, 19: 263}  # by message type
_LETTERS = 24  # of a payload: they hold every field below

# Message types -> field -> first bit and number of bits, from ITU-R M.1371.
_LAYOUTS: dict[tuple[int, ...], dict[str, tuple[int, int]]] = {
    (1, 2, 3): {
        "status": (38, 4),
        "sog": (50, 10),
        "lon": (61, 28),
        "lat": (89, 27),
        "cog": (116, 12),
        "heading": (128, 9),
        "second": (137, 6),
    },
    (18, 19): {
        "sog": (46, 10),
        "lon": (57, 28),
        "lat": (85, 27),
        "cog": (112, 12),
        "heading": (124, 9),
        "second": (133, 6),
    },
    (27,): {"status": (40, 4), "lon": (44, 18), "lat": (62, 17), "sog": (79, 6), "cog": (85, 9)},
}
_STEPS = {"lat": 600_000, "lon": 600_000, "sog": 10, "cog": 10}  # in a degree or a knot
_LONG_RANGE_STEPS = {"lat": 600, "lon": 600}
_CLOCK = {
    "year": (38, 14),
    "month": (52, 4),
    "day": (56, 5),
    "hour": (61, 5),
    "minute": (66, 6),
    "second": (72, 6),
}
PARTICULARS: dict[str, Any] = {
    "name": pl.Categorical,
    "ship_type": pl.UInt8,
    "imo": pl.UInt32,
    "length": pl.UInt16,
    "width": pl.UInt16,
    "to_bow": pl.UInt16,
    "draught": pl.Float64,
    "destination": pl.Categorical,
}


def decoded(messages: pl.DataFrame) -> pl.DataFrame:
    """From FAULT, payload and fill_bits: FAULT, mmsi, the fields above, and a base station's `station_s`."""
    payload = messages.select(
        pl.when(pl.col(FAULT).is_null()).then("payload").otherwise(pl.lit(""))
    ).to_series()
    bits = _Bits(payload)
    length = payload.str.len_bytes().to_numpy() * 6 - messages["fill_bits"].fill_null(0).to_numpy().astype(
        int
    )
    everywhere = np.s_[:]
    kind = bits.number(everywhere, 0, 6)
    is_report, is_short = np.zeros(len(kind), bool), length < 38
    fields = {name: np.full(len(kind), np.nan) for name in _LAYOUTS[1, 2, 3]}
    for kinds, layout in _LAYOUTS.items():
        at = np.flatnonzero(np.isin(kind, kinds))
        steps = _LONG_RANGE_STEPS if kinds == (27,) else _STEPS
        for name, (first, count) in layout.items():
            number = bits.number(at, first, count, signed=name in ("lat", "lon"))
            fields[name][at] = (number / steps[name]).round(6) if name in steps else number
        is_report[at] = True
        is_short[at] = length[at] < max(sum(place) for name, place in layout.items() if name != "second")

    faults = np.select(
        [is_short, np.isin(kind, _OTHER_STATIONS), ~is_report],
        [list(Reason).index(each) for each in (Reason.MALFORMED, Reason.NOT_A_SHIP, Reason.NOT_A_REPORT)],
        len(Reason),
    )
    fault = pl.Series([*FAULTS.categories, None], dtype=FAULTS).gather(faults)
    columns = [
        messages[FAULT].fill_null(fault),
        pl.Series("mmsi", bits.number(everywhere, 8, 30)).set(pl.Series(is_short), None),
        *(pl.Series(name, values, nan_to_null=True) for name, values in fields.items()),
        _station_times(bits, np.flatnonzero((kind == BASE_STATION) & (length >= 78))),
        *_particulars(messages, np.flatnonzero(np.isin(kind, _WITH_PARTICULARS) & ~is_short)),
    ]
    return pl.DataFrame(columns).cast({"status": pl.UInt8})


class _Bits:
    def __init__(self, payload: pl.Series) -> None:
        self.count = len(payload)
        text = payload.str.pad_end(_LETTERS, "0").cast(pl.Binary).bin.head(_LETTERS)
        letters = text.bin.reinterpret(dtype=pl.Array(pl.UInt8, _LETTERS)).to_numpy().T - np.uint8(48)
        self._six = np.ascontiguousarray((letters - (letters > 40) * np.uint8(8)) & 63)  # a row per letter

    def number(self, at: np.ndarray | slice, first: int, count: int, signed: bool = False) -> np.ndarray:
        end = first + count
        number = self._six[first // 6][at].astype(np.int64)
        for letter in range(first // 6 + 1, (end + 5) // 6):
            number <<= 6
            number |= self._six[letter][at]
        number = (number >> (-end % 6)) & ((1 << count) - 1)
        return number - ((number >> (count - 1)) << count) if signed else number


def _station_times(bits: _Bits, at: np.ndarray) -> pl.Series:
    parts = pl.DataFrame({name: bits.number(at, *place) for name, place in _CLOCK.items()})
    written = pl.when(pl.col("year").is_between(2000, 2099), pl.col("second") < 60).then(
        pl.concat_str(pl.all(), separator=",")
    )
    times = parts.select(written.str.to_datetime("%Y,%m,%d,%H,%M,%S", strict=False).dt.epoch("s")).to_series()
    return times.clear(bits.count).scatter(at, times).alias("station_s")


def _particulars(messages: pl.DataFrame, at: np.ndarray) -> pl.DataFrame:
    """A ship repeats the same message for days, so each distinct one is decoded once."""
    told = messages.select("payload", "fill_bits")[at]
    distinct = told.unique()
    said = pl.DataFrame([_said(*each) for each in distinct.iter_rows()], PARTICULARS, orient="row")
    number = told.join(distinct.with_row_index(), told.columns, "left", maintain_order="left")["index"]
    return said.select(pl.all().gather(number.clear(messages.height).scatter(at, number)))


@lru_cache(maxsize=50_000)
def _said(payload: str, fill_bits: int) -> tuple:
    from pyais import AISSentence
    from pyais.exceptions import AISBaseException

    try:
        sentence = AISSentence(f"!AIVDM,1,1,,A,{payload},{fill_bits}*00".encode())
        message = sentence.decode()
    except (AISBaseException, ValueError):
        return (None,) * len(PARTICULARS)
    imo, draught = (getattr(message, field, None) for field in ("imo", "draught"))
    # Text ends at the first @, and encoders leave junk after it.
    name, destination = (
        (getattr(message, field, None) or "").partition("@")[0] for field in ("shipname", "destination")
    )
    ship_type = getattr(message, "ship_type", 0)
    if first_bit := _SHIP_TYPE_BIT.get(message.msg_type):  # pyais replaces a code that it does not know
        ship_type = sentence.bv.get(first_bit, 8)
    bow, stern, port, starboard = (
        getattr(message, f"to_{side}", None) or 0 for side in ("bow", "stern", "port", "starboard")
    )
    return name, int(ship_type or 0), imo, bow + stern, port + starboard, bow, draught, destination

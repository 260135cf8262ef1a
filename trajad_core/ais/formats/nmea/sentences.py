"""The AIS sentences in a block of lines, and what stands around each. Nothing here looks beyond a line."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from trajad_core.ais.formats.table import FAULT, FAULTS
from trajad_core.ais.summary import Reason

_ASCII = bytes(range(128)) + b"\x7f" * 128
_PADDING = b"\n" * 32  # so that looking a few bytes past a cut-off sentence stays inside the block
_HEX = np.full(256, -256, np.int16)
_HEX[list(b"0123456789ABCDEFabcdef")] = [*range(16), *range(10, 16)]
_WRITTEN_TIME = (
    r"((?:\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}|(?:19|20)\d{6})[T_ ,;]{1,2}\d\d?[:.]?\d\d(?:[:.]?\d\d)?)"
    r"(?:[.,]\d+)?( ?(?:[AP]M|Z|UTC|[+-]\d\d:?\d\d))?"
)


class Lines(NamedTuple):
    # line, FAULT, time (as written), parts, part, payload, fill_bits, and for one part of several, the text
    # `around` the sentence and its `opening` up to the payload
    sentences: pl.DataFrame
    # line, and a FAULT or else the time of the next sentence; gps_s where a GPS gives it
    others: pl.DataFrame


def split_lines(block: bytes, line_times: pl.Series | None = None) -> Lines:
    """`line_times` gives each line's time, where a table holds it beside the sentences."""
    text = _Text(block)
    start, end, line, fields = text.sentences()
    is_comment = text.bytes[text.line_starts] == ord("#")
    line_start, line_end = text.line_starts[line], text.line_ends[line]
    follows = np.diff(line, prepend=-1) == 0
    is_followed = np.roll(follows, -1)
    time = text.counted_times(line_start, start, line_end, alone=~(follows | is_followed))
    # Only where no plain count of seconds was found is the text around the sentence searched.
    at = np.flatnonzero(time.is_null().to_numpy() | (fields["parts"] > 1))
    before = text.pieces(np.where(follows, np.roll(end, 1), line_start)[at], start[at])
    after = text.pieces(end[at], np.where(is_followed, np.roll(start, -1), line_end)[at])
    around = before + " " + after
    written = around
    if follows.any():
        # Where a line end is lost between two stamped sentences, neither's time is sure.
        parts = pl.DataFrame({"line": line[at], "follows": follows[at], "before": before, "after": after})
        unsure = (pl.col("follows") & pl.col("before").str.contains(r"\d{4}")).any()
        whole = pl.col("before").first() + " " + pl.col("after").last()
        written = parts.select(pl.when(~unsure.over("line")).then(whole.over("line"))).to_series()
    written = written.zip_with(time.gather(at).is_null(), written.clear(len(at)))
    time = time.fill_null(_placed(_times_in(written), at, len(line)))
    if line_times is not None:
        time = line_times.gather(line).fill_null(time)
    sentences = pl.DataFrame(
        {
            "line": line,
            **fields,
            "around": _placed(around, at, len(line)),
            "bad_tags": text.has_bad_tags(line_start, start),
        }
    )
    fault = (
        pl.when(~pl.col("well_formed"))
        .then(pl.lit(Reason.MALFORMED.value, FAULTS))
        .when(~pl.col("checked") | pl.col("bad_tags"))
        .then(pl.lit(Reason.BAD_CHECKSUM.value, FAULTS))
    )
    sentences = sentences.with_columns(fault.alias(FAULT), time=time)
    sentences = sentences.drop("well_formed", "checked", "bad_tags").filter(~is_comment[line])

    is_other = ~is_comment
    is_other[line] = False
    return Lines(sentences, _other_lines(text, np.flatnonzero(is_other)))


def _placed(values: pl.Series, at: np.ndarray, count: int) -> pl.Series:
    """A column of `count` rows with these values in the rows `at`, and nulls in the others."""
    if len(at) == count:
        return values
    return values.gather(pl.Series(dtype=pl.UInt32).clear(count).scatter(at, np.arange(len(at))))


class _Text:
    """A block as an array of bytes, in which all lines are searched at once."""

    def __init__(self, block: bytes) -> None:
        block = block if block.isascii() else block.translate(_ASCII)
        self.bytes = np.frombuffer(block + _PADDING, np.uint8)
        self.line_ends = self._places("\n")[: 1 - len(_PADDING)]
        self.line_starts = np.append(0, self.line_ends[:-1] + 1)
        self._running_xor = np.bitwise_xor.accumulate(self.bytes)

    def _places(self, letter: str) -> np.ndarray:
        return np.flatnonzero(self.bytes == ord(letter))

    def _is(self, at: np.ndarray, letters: str) -> np.ndarray:
        found = self.bytes[at]
        return np.logical_or.reduce([found == ord(letter) for letter in letters])

    def _checked(self, opening: np.ndarray, star: np.ndarray) -> np.ndarray:
        """Whether the bytes between these have the checksum that follows the star."""
        written = _HEX[self.bytes[star + 1]] * 16 + _HEX[self.bytes[star + 2]]
        return self._is(star, "*") & (self._running_xor[star - 1] ^ self._running_xor[opening] == written)

    def pieces(self, start: np.ndarray, end: np.ndarray) -> pl.Series:
        """The text of stretches that follow one another, without a copy."""
        edges = np.append(np.column_stack([start, end]), len(self.bytes))
        cut = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(self.bytes))
        return pl.Series(cut).gather_every(2)

    def counted_times(
        self, line_start: np.ndarray, start: np.ndarray, line_end: np.ndarray, alone: np.ndarray
    ) -> pl.Series:
        """For each sentence `alone` on its line, the seconds since 1970 in its tag block or at either end."""
        windows = np.lib.stride_tricks.sliding_window_view(self.bytes, 14)
        found = np.full(len(start), -1)

        def look(at: np.ndarray, likely: np.ndarray) -> None:
            which = np.flatnonzero(likely & alone & (found < 0) & self._is(at, "1"))
            digits = (windows[at[which]] - ord("0") < 10).argmin(axis=1)
            which = which[(digits == 10) | (digits == 13)]
            found[which] = at[which]

        tags = np.flatnonzero((self.bytes[:-1] == ord("c")) & (self.bytes[1:] == ord(":")))
        tags = np.append(tags[self._is(tags - 1, "\\,")], 0)
        tag = tags[np.searchsorted(tags[:-1], line_start)]
        look(tag + 2, (tag > line_start) & (tag < start) & self._is(line_start, "\\"))
        look(line_start, self._is(line_start, "1"))
        line_end = line_end - self._is(line_end - 1, "\r")
        for length in (10, 13):
            at = np.maximum(line_end - length, start)
            look(at, self._is(at - 1, ",; \t") & ~self._is(line_start, "\\"))
        at = np.flatnonzero(found >= 0)
        return _placed(self.pieces(found[at], found[at] + 10), at, len(start))

    def sentences(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """The start, end, line and fields of each `!AIVDM,parts,part,number,channel,payload,fill*hh`."""
        start = np.flatnonzero((self.bytes[3:-1] == ord("V")) & (self.bytes[4:] == ord("D")))
        start = start[self._is(start, "!$") & self._is(start + 5, "MO") & self._is(start + 6, ",")]
        line = np.searchsorted(self.line_ends, start)
        limit = np.minimum(self.line_ends[line], np.append(start[1:], len(self.bytes)))
        stars = np.append(self._places("*"), len(self.bytes))
        star = np.minimum(stars[np.searchsorted(stars, start)], limit)
        commas = np.append(self._places(","), [len(self.bytes)] * 8)
        first = np.searchsorted(commas, start)
        # Some plotters add a field: after the fill bits, or a shorter one than the payload before it.
        before = first + 4
        if len(more := np.flatnonzero(commas[first + 6] < star)):
            lengths = np.diff(commas[before[more, None] + np.arange(3)])
            before[more] += lengths[:, 0] < lengths[:, 1]
        payload_start = np.minimum(commas[before] + 1, star)
        payload_end, fill_end = (np.minimum(commas[before + field], star) for field in (1, 2))
        parts, part = (self.bytes[np.minimum(start + at, star)] - ord("0") for at in (7, 9))
        fill_bits = np.where(payload_end + 1 < fill_end, self.bytes[payload_end + 1] - ord("0"), 0)
        well_formed = (commas[first + 2] == start + 10) & (payload_end < star) & (fill_end - payload_end <= 2)
        well_formed &= (part >= 1) & (part <= parts) & (parts <= 9) & (fill_bits <= 5)
        several = np.flatnonzero(parts > 1)
        fields = {
            "well_formed": well_formed,
            "checked": self._checked(start, star),
            "parts": parts,
            "part": part,
            "fill_bits": fill_bits,
            "opening": _placed(self.pieces(start[several], payload_start[several]), several, len(start)),
            "payload": self.pieces(payload_start, payload_end),
        }
        return start, np.minimum(star + 3, limit), line, fields

    def has_bad_tags(self, line_start: np.ndarray, start: np.ndarray) -> np.ndarray:
        """For each sentence, whether its line opens with a tag block that is damaged."""
        slashes = np.append(self._places("\\"), len(self.bytes))
        closing = np.minimum(slashes[np.searchsorted(slashes, line_start + 1)], start)
        star = np.maximum(closing - 3, line_start)
        # Some networks add the group tag (g:) without renewing the checksum.
        tagged = self._is(line_start, "\\") & ~self._is(line_start + 1, "g") & self._is(star, "*")
        return tagged & ~self._checked(line_start, star)

    def is_sound(self, lines: np.ndarray) -> np.ndarray:
        """Whether each line's last `$...*hh` has the right checksum, or none."""
        opening, star = (
            np.append(0, places)[np.searchsorted(places, self.line_ends[lines])]
            for places in (self._places("$"), self._places("*"))
        )
        return (star <= opening) | self._checked(opening, star)


def _times_in(around: pl.Series) -> pl.Series:
    """Times are cut to the second, since several receivers log one message milliseconds apart."""
    if around.str.contains('":', literal=True).any():  # in JSON, only a value that is named as the time
        around = around.str.replace_all(r'"(rx(ux)?time|toa|time(stamp)?)"\s*:', " ")
        around = around.str.replace_all(r'"?\w*"\s*:\s*("[^"]*"|[\w.]*)', " ")
    text = pl.col("text")
    untagged = text.str.replace_all(r"\\[^\\]*\\", " ")
    written = untagged.str.extract_all(_WRITTEN_TIME).list.first()
    to_the_second = written.str.head(11) + written.str.slice(11).str.replace(r"[.,]\d+", "")
    ways = (
        (r"c:\d{10}", text.str.extract(r"[\\,]c:(\d{10})(?:\d{3}){0,3}(?:\.\d+)?[,*\\]")),
        (_WRITTEN_TIME, pl.when(written.str.contains(":")).then(to_the_second).otherwise(written)),
        (r"\d{14}", untagged.str.extract(r"(?:^|[^\w.])((?:19|20)\d{12})(?:\W|$)")),
        (r"1\d{9}", untagged.str.extract(r"^(?:.*[^\w.])?(1\d{9})(?:\d{3})?(?:\.\d+)?(?:\W|$)")),
    )
    times = around.clear(len(around))
    for sign, way in ways:  # to look for a pattern is many times quicker than to extract it
        if times.has_nulls() and len(at := (times.is_null() & around.str.contains(sign)).arg_true()):
            found = around.gather(at).to_frame("text").lazy().select(way).collect().to_series()
            times = found if len(at) == len(times) else times.scatter(at, found)
    return times


def _other_lines(text: _Text, lines: np.ndarray) -> pl.DataFrame:
    content, time = pl.col("content"), pl.col("time")
    others = pl.DataFrame(
        {"line": lines, "content": text.pieces(text.line_starts[lines], text.line_ends[lines])}
    )
    others = others.with_columns(content.str.strip_chars())
    others = others.filter(
        ~content.str.contains(r"^(\\[^\\]*\\)?$") | content.str.contains("c:", literal=True)
    )
    is_stamp = content.str.contains(r"^(\\[^\\]*\\|[^$!]{0,50})$") & ~content.str.contains("VDM")
    gatehouse = content.str.extract(r"\$PGHP,1,(\d{4}(?:,\d\d?){5}),")
    rmc = content.str.extract_groups(r"\$\w\wRMC,(\d{6})[.\d]*,A,(?:[^,]*,){6}(\d{6}),")
    zda = content.str.extract_groups(r"\$\w\wZDA,(\d{6})[.\d]*,(\d\d,\d\d,\d{4})")

    def seconds(written: pl.Expr, layout: str) -> pl.Expr:
        return written.str.to_datetime(layout, strict=False, time_unit="ms").dt.epoch("s")

    gps_s = pl.coalesce(
        seconds(rmc.struct[0] + rmc.struct[1], "%H%M%S%d%m%y"),
        seconds(zda.struct[0] + zda.struct[1], "%H%M%S%d,%m,%Y"),
    )
    sound = text.is_sound(others["line"].to_numpy()) if others.height else np.zeros(0, bool)
    alone = _times_in(others.select(pl.when(is_stamp).then(content)).to_series())
    timed = (
        others.with_columns(time=alone, sound=sound)
        .lazy()
        .with_columns(
            time=pl.coalesce(
                time, pl.when("sound").then(seconds(gatehouse, "%Y,%m,%d,%H,%M,%S").cast(pl.String))
            ),
            gps_s=pl.when("sound").then(gps_s),
        )
    )
    fault = (
        pl.when(time.is_null() & content.str.contains(r"[$!][A-Z]{2}[A-Z\d]{2,6}[,*]"))
        .then(pl.lit(Reason.NOT_A_REPORT.value, FAULTS))
        .when(time.is_null())
        .then(pl.lit(Reason.MALFORMED.value, FAULTS))
    )
    return timed.select("line", fault.alias(FAULT), "time", "gps_s").collect()

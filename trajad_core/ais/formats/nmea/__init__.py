"""Raw NMEA, from a file or a live feed alike: blocks of lines in, a row for each message out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.formats.nmea.payloads import PARTICULARS, decoded
from trajad_core.ais.formats.nmea.sentences import Lines, split_lines
from trajad_core.ais.formats.table import ARRIVAL, FAULT, FAULTS, HEAD_ROWS, Batches, Table, picked
from trajad_core.ais.formats.text import blocks
from trajad_core.ais.plausible import EARLIEST, GPS_BEGINS_S, GPS_ROLLOVER_S, latest_plausible
from trajad_core.ais.summary import Reason
from trajad_core.computing import in_threads
from trajad_core.units import DAY_S

# Joining the sentences of a longer message, where many stations' sentences are mixed.

_WAIT_LINES = 1000  # for a message's next part; this bounds the memory too
_RIVAL_LINES = 8  # two messages begun within this may have their parts mixed; farther, the older lost its end
_MOST_ALIKE = 64  # messages that wait under one number
_JOINED: dict[str, Any] = {
    "line": pl.Int64,
    FAULT: FAULTS,
    "time": pl.String,
    "payload": pl.String,
    "fill_bits": pl.UInt8,
}


@dataclass(slots=True)
class _Begun:
    line: int
    time: str | None
    group: str | None
    station: str | None
    payload: str
    parts: int = 1
    in_doubt: bool = False


@dataclass
class Fragments:
    """Keeps the messages that are begun, from one block of lines to the next."""

    _begun: dict[str, list[_Begun]] = field(default_factory=dict)  # by talker, parts, number and channel

    def joined(self, sentences: pl.DataFrame, next_line: int | None) -> pl.DataFrame:
        """A row for each message that these sentences end, or that is given up. None says the input ends."""
        around = pl.col("around")
        fragments = sentences.select(
            "line",
            "time",
            pl.col("opening").str.slice(0, 9) + pl.col("opening").str.slice(11),
            around.str.extract(r"[\\,](?:g:\d+-\d+-|\dG\d+:)(\d+)").alias("group"),
            around.str.extract(r"(?:[\\,]s:|,[rbB])([\w-]+)").alias("station"),
            "part",
            "parts",
            "payload",
            "fill_bits",
        )
        rows: list[tuple] = []
        lost = Reason.INCOMPLETE.value
        for line, time, key, group, station, part, parts, payload, fill_bits in fragments.iter_rows():
            alike = self._begun.setdefault(key, [])
            if part == 1:
                if len(alike) >= _MOST_ALIKE:
                    rows.append((line, lost, alike.pop(0).time, None, None))
                alike.append(_Begun(line, time, group, station, payload))
                continue
            message = _continued(alike, line, part, group, station)
            if message is None:
                rows.append((line, lost, time, None, None))
                continue
            message.payload, message.parts = message.payload + payload, part
            if part == parts:
                alike.remove(message)
                fault = lost if message.in_doubt else None
                rows.append((line, fault, message.time or time, message.payload, fill_bits))
        for key, alike in list(self._begun.items()):
            waiting = [each for each in alike if next_line and next_line - each.line <= _WAIT_LINES]
            rows += [(each.line, lost, each.time, None, None) for each in alike if each not in waiting]
            self._begun[key] = waiting
            if not waiting:
                del self._begun[key]
        return pl.DataFrame(dict(zip(_JOINED, zip(*rows, strict=True), strict=False)) or None, _JOINED)


def _continued(
    alike: list[_Begun], line: int, part: int, group: str | None, station: str | None
) -> _Begun | None:
    """The message that this part goes on with. A later part often lacks the tags of the first."""
    found = None
    for each in reversed(alike):
        fits = each.parts == part - 1 and line - each.line <= _WAIT_LINES
        if not fits or group not in (None, each.group) or station not in (None, each.station or station):
            continue
        if found is None:
            found = each
        elif found.line - each.line > _RIVAL_LINES:
            each.parts = 0  # so that no stray part completes it
        elif each.payload != found.payload:
            found.in_doubt = each.in_doubt = True
    return found


# The decoder, and files or tables of sentences as a `Table`.

COLUMNS = ("time", "mmsi", "lat", "lon", "sog", "cog", "heading", "status", *PARTICULARS)
_BLOCK_BYTES, _HEAD_BYTES = 4 << 20, 1 << 17
# A log has times if this share of the reports in any block has one, for stamps may begin late. A stray stamp,
# or a base station that is heard now and then, must not cost all other reports their place.
_TIMED, _TIMED_BY_STATION = 0.25, 0.9
# Given the size of a block: the lines of each, and the share of the source read with it.
LineSource = Callable[[int], Iterator[tuple[Lines, float]]]


class Decoder:
    """Gives one row for each message, however many lines it takes, and one for each line that is none."""

    def __init__(self) -> None:
        self._fragments, self.clock = Fragments(), FeedClock()
        self._announced: str | None = None  # the time on a line of its own, for the next sentence
        self._next_line = 1

    def decode(self, lines: Lines, arrival_s: float | None = None, last: bool = False) -> pl.DataFrame:
        """COLUMNS, FAULT and any ARRIVAL. The `last` block gives up the messages that still lack a part."""
        sentences, others = (each.with_columns(pl.col("line") + self._next_line) for each in lines)
        self._next_line = 1 + max(self._next_line, *sentences["line"].tail(1), *others["line"].tail(1), 0)
        sentences = self._with_announced_times(sentences, others.drop_nulls("time"))

        is_part = (pl.col("parts") > 1) & pl.col(FAULT).is_null()
        joined = self._fragments.joined(sentences.filter(is_part), None if last else self._next_line)
        messages = [sentences.select(joined.columns).filter(~sentences.select(is_part).to_series()), joined]
        rows = pl.concat([*messages, others.drop_nulls(FAULT)], how="diagonal")
        rows = rows.sort("line", maintain_order=True)
        rows = rows.select("time", "gps_s").hstack(decoded(rows))
        if rows.height:
            rows = rows.with_columns(time=self.clock.times(rows, arrival_s))
        if (counts := rows["time"].cast(pl.Int64, strict=False)).count() == rows["time"].count():
            rows = rows.with_columns(counts)
        rows = rows.select(*COLUMNS, pl.col(FAULT).cast(pl.String))
        return rows if arrival_s is None else rows.with_columns(pl.lit(arrival_s).alias(ARRIVAL))

    def _with_announced_times(self, sentences: pl.DataFrame, announcements: pl.DataFrame) -> pl.DataFrame:
        if announcements.is_empty() and self._announced is None:
            return sentences
        both = pl.concat([sentences.select("line"), announcements.select("line", "time")], how="diagonal")
        announced = both.sort("line", maintain_order=True)["time"]
        before = pl.concat([pl.Series([self._announced], dtype=pl.String), announced])
        self._announced = before[-1]
        return sentences.with_columns(pl.col("time").fill_null(before[:-1].filter(announced.is_null())))


def open_nmea(path: Path, name: str) -> Table:
    def lines(block_bytes: int) -> Iterator[tuple[Lines, float]]:
        return in_threads(lambda read: (split_lines(read[0]), read[1]), blocks(path, name, block_bytes))

    return _table(name, lines)


def open_wrapped(table: Table, column: str, time_column: str | None) -> Table:
    """A table that holds the sentences in a column, as receivers' programs write them in JSON."""

    def lines(_: int) -> Iterator[tuple[Lines, float]]:
        for rows, share in table.batches([column, *filter(None, [time_column])], ()):
            yield wrapped_lines(rows, column, time_column), share

    return _table(table.name, lines)


def wrapped_lines(rows: pl.DataFrame, column: str, time_column: str | None) -> Lines:
    rows = picked(rows, [column, *filter(None, [time_column])])
    # A cell with no sentence is still a row to count.
    text = rows[column].cast(pl.String).fill_null("").str.replace_all(r"\s+", " ").str.replace("^ ?$", "?")
    times = rows[time_column].cast(pl.String) if time_column else None
    return split_lines(text.str.join("\n").item().encode(), times)


def _table(name: str, lines: LineSource) -> Table:
    notes: list[str] = []

    def messages(decoder: Decoder, block_bytes: int) -> Batches:
        for each, share in lines(block_bytes):
            yield decoder.decode(each), share
        yield decoder.decode(split_lines(b""), last=True), 1
        notes[:] = decoder.clock.notes

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        return ((picked(rows, columns), share) for rows, share in messages(Decoder(), _BLOCK_BYTES))

    for block_bytes, most_blocks in ((_HEAD_BYTES, 1), (_BLOCK_BYTES, None)):
        for rows, _ in islice(messages(decoder := Decoder(), block_bytes), most_blocks):
            reports = rows.filter(pl.col(FAULT).is_null())
            least = _TIMED_BY_STATION if decoder.clock.follows_a_station else _TIMED
            if reports["time"].count() > least * reports.height:
                return Table(
                    name, rows.drop_nulls("time").head(HEAD_ROWS), batches, standard=True, notes=notes
                )
    return Table(name, rows.drop("time").clear(), batches, standard=True, notes=notes)


# The time of sentences that carry none, from the GPS sentences or base stations among them.

_EARLY_S = 2  # a position may be fixed just before the time signal that precedes it in the log
_SILENT_REPORTS = 3  # of another station, before we follow that one instead; they come every 10 s
_FAR_APART_S, _SILENT_REPORTS_IF_FAR_APART = 3600, 30
_GPS_GOOD_FOR_S = 10  # in a live feed; then the time of arrival takes over
_NO_CLOCK = -1


@dataclass
class FeedClock:
    """Keeps the last time signal from one block of lines to the next."""

    _now_s: int = _NO_CLOCK
    _has_gps: bool = False
    _arrived_s: float = 0
    # Some base stations keep a wrong time, so only one is followed.
    _followed: int | None = None
    _followed_s: int = 0
    _heard_since: Counter[int] = field(default_factory=Counter)
    _gps_is_early: bool | None = None  # settled by the first GPS date that may be
    notes: list[str] = field(default_factory=list)

    @property
    def follows_a_station(self) -> bool:
        return self._followed is not None and not self._has_gps

    def times(self, rows: pl.DataFrame, arrival_s: float | None) -> pl.Series:
        """Each row's own `time`, or else the clock's, from its `gps_s`, `station_s`, `mmsi` and `second`."""
        own = rows["time"]
        if rows["gps_s"].count():
            rows = rows.with_columns(gps_s=self._true_gps_s(rows, arrival_s))
        self._has_gps |= rows["gps_s"].count() > 0
        if arrival_s is not None:
            if arrival_s - self._arrived_s > _GPS_GOOD_FOR_S:
                self._now_s = _NO_CLOCK
            self._arrived_s = arrival_s if rows["gps_s"].count() else self._arrived_s
        signal_s = rows["gps_s"]
        if from_station := arrival_s is None and not self._has_gps:
            signal_s = self._station_signals(
                rows.with_columns(station_s=pl.when(own.is_null()).then("station_s"))
            )
        if signal_s.count() or self._now_s != _NO_CLOCK:
            own = own.fill_null(
                self._clock_s(rows.with_columns(signal_s=signal_s), from_station).cast(pl.String)
            )
        return own if arrival_s is None else own.fill_null(str(int(arrival_s)))

    def _true_gps_s(self, rows: pl.DataFrame, arrival_s: float | None) -> pl.Series:
        """Null where the receiver has no fix, and mended where its count of weeks has rolled over."""
        gps_s, latest_s = rows["gps_s"], latest_plausible().timestamp()
        no_fix = (gps_s < EARLIEST.timestamp()) | (gps_s > latest_s)
        if arrival_s is not None:  # without a fix, newer receivers count from a later rollover
            no_fix |= ((gps_s - GPS_BEGINS_S) % GPS_ROLLOVER_S < 7 * DAY_S) & (gps_s < arrival_s - DAY_S)
        if no_fix.any():
            self._note(
                "GPS sentences that give no possible date, as without a fix, were not used for the time."
            )
            gps_s = gps_s.set(no_fix.fill_null(False), None)
        may_be_early = (gps_s + GPS_ROLLOVER_S <= latest_s).fill_null(False)
        if may_be_early.any() and self._gps_is_early is None:
            # A log that is really so old has base stations that say the same.
            apart_s = (rows["station_s"] - gps_s.filter(may_be_early)[0]).abs()
            self._gps_is_early = 2 * (apart_s < 30 * DAY_S).sum() <= apart_s.count()
        if not (self._gps_is_early and may_be_early.any()):
            return gps_s
        self._note(
            "The dates in GPS sentences were moved on by 1,024 weeks: old receivers are that far behind."
        )
        return gps_s + may_be_early.cast(pl.Int64) * GPS_ROLLOVER_S

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _clock_s(self, rows: pl.DataFrame, from_station: bool) -> pl.Series:
        # A log that stamps its lines needs no other clock, and may not agree with it.
        signal = pl.when(pl.col("time").is_not_null()).then(_NO_CLOCK).otherwise("signal_s")
        rows = rows.with_columns(
            signal_s=signal.forward_fill().fill_null(self._now_s), turn=signal.is_not_null().cum_sum()
        )
        # A report gives the second of its fix. When a ship's goes back, a minute has passed with no signal.
        second = pl.when(pl.col("second") < 60).then(pl.col("second").cast(pl.Int64))
        later_s = (second - pl.col("signal_s") + _EARLY_S) % 60 - _EARLY_S
        rows = rows.with_columns(later_s=later_s)
        went_back = pl.col("later_s").diff().over("turn", "mmsi") < -_EARLY_S
        rows = rows.with_columns(lapsed=went_back.fill_null(False))
        rows = rows.with_columns(
            runs=(pl.col("signal_s") != _NO_CLOCK) & (pl.col("lapsed").cum_sum().over("turn") == 0)
        )
        self._now_s = rows["signal_s"][-1] if rows["runs"][-1] else _NO_CLOCK
        time_s = pl.col("signal_s")
        if from_station:  # GPS sentences come every second or two, but these only every ten
            next_s = pl.when(pl.col("turn").diff() > 0).then("signal_s").shift(-1).backward_fill()
            fixed_s = time_s + pl.col("later_s").fill_null(0)
            overtakes = (fixed_s > next_s + _EARLY_S) & (next_s >= time_s)
            time_s = pl.when(overtakes).then(time_s).otherwise(fixed_s)
        return rows.select(pl.when("runs").then(time_s)).to_series()

    def _station_signals(self, rows: pl.DataFrame) -> pl.Series:
        heard = rows.select("mmsi", "station_s").with_row_index().drop_nulls()
        if self._followed is None and heard.height:
            firsts = heard.unique("mmsi", keep="first").sort("station_s", "index")
            _, self._followed, self._followed_s = firsts.row(firsts.height // 2)
        followed = np.zeros(rows.height, bool)
        for at, station, time_s in heard.iter_rows():
            self._heard_since[station] += 1
            far_apart = abs(time_s - self._followed_s) > _FAR_APART_S
            patience = _SILENT_REPORTS_IF_FAR_APART if far_apart else _SILENT_REPORTS
            if station == self._followed or self._heard_since[station] >= patience:
                self._followed, self._followed_s, followed[at] = station, time_s, True
                self._heard_since.clear()
        return rows.select(pl.when(pl.Series(followed)).then("station_s")).to_series()

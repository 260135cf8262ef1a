"""Joining the sentences of a longer message, where many stations' sentences are mixed."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from trajad_core.ais.formats.nmea.sentences import FAULTS
from trajad_core.ais.formats.table import FAULT
from trajad_core.ais.summary import Reason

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
        fragments = sentences.lazy().select(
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
        for (
            line,
            time,
            key,
            group,
            station,
            part,
            parts,
            payload,
            fill_bits,
        ) in fragments.collect().iter_rows():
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

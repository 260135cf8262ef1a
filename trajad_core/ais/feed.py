"""A live feed of NMEA or JSON lines, read by the same decoders and the same rules as a file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

import polars as pl

from trajad_core.ais.columns import units
from trajad_core.ais.columns.layout import Layout, recognise
from trajad_core.ais.columns.rows import RowReader
from trajad_core.ais.columns.times import parse_times
from trajad_core.ais.formats.frames import with_variants_joined
from trajad_core.ais.formats.json_records import rows_of_lines
from trajad_core.ais.formats.nmea import Decoder, wrapped_lines
from trajad_core.ais.formats.nmea.sentences import split_lines
from trajad_core.ais.formats.table import ARRIVAL, FAULT, HEAD_ROWS, Table, table_of
from trajad_core.ais.loading import Rows, joined, sentence_columns
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Reason, Summary
from trajad_core.errors import TrajadError

_BEFORE_JSON = b" \t\x1e\xef\xbb\xbf"  # space, a record separator, a byte-order mark
_MOST_SAMPLE_ROWS = 200_000  # in which to look for ships under way


class FeedReader:
    """Between calls it keeps the feed's clock, the messages that still lack a part, and a sample of JSON."""

    def __init__(self, options: ImportOptions, name: str = "the feed") -> None:
        self._options, self._name, self._decoder = options, name, Decoder()
        # One second of JSON is too little to show which key is which field, and in what unit.
        self._recent_records = pl.DataFrame()
        self._motion_sample, self._judged_rows = pl.DataFrame(), 0
        self._units = units.Shown({}, sure=False)

    def read(self, blocks: Iterable[tuple[float, bytes]]) -> Rows:
        """From blocks of whole lines, each after its time of arrival in seconds since 1970.

        The summary counts these blocks alone. Names and types come as `particulars`.
        """
        summary = Summary(segmentation=self._options.segmentation.to_dict())
        messages, records = [], []
        for arrival_s, together in groupby(blocks, key=lambda block: int(block[0])):
            others = []
            for line in b"\n".join(text for _, text in together).splitlines():
                if (record := line.lstrip(_BEFORE_JSON)).startswith(b"{"):
                    records.append((arrival_s, record))
                else:
                    others.append(line)
            if any(others):
                messages.append(self._decoder.decode(split_lines(b"\n".join(others)), arrival_s))
        read = [self._read_messages(messages, summary)] if messages else []
        if records:
            read.append(self._read_records(rows_of_lines(records, self._name), summary))
        for note in self._decoder.clock.notes:
            summary.note(note)
        return Rows(
            joined([each.kept for each in read]), joined([each.particulars for each in read]), summary
        )

    def _read_messages(self, messages: list[pl.DataFrame], summary: Summary) -> Rows:
        rows = pl.concat(messages, how="vertical_relaxed")
        table = replace(table_of(self._name, rows), standard=True)
        return _rows(self._reader(table, recognise(table, self._options), rows, summary))

    def _read_records(self, records: pl.DataFrame, summary: Summary) -> Rows:
        recent = joined([self._recent_records, records.drop(ARRIVAL, FAULT, strict=False)]).tail(HEAD_ROWS)
        self._recent_records = recent = pl.DataFrame([cells for cells in recent if cells.count()])
        records = with_variants_joined(joined([recent.clear(), records]))
        table = replace(table_of(self._name, records), head=with_variants_joined(recent), among_others=True)
        if wrapping := sentence_columns(table, self._options):
            return self._read_messages(list(self._unwrapped(records, *wrapping)), summary)
        own = Summary()
        try:
            layout = recognise(table, self._options, among_others=True)
            if "mmsi" not in layout.columns and "mmsi" not in self._options.mapping:
                raise TrajadError(f"No key in the JSON of {self._name} names the ship.")
            layout.columns.setdefault("time", ARRIVAL)
            reader = self._reader(table, layout, records, own)
            reader.shown_by_all = partial(self._shown_units, reader)
            rows = _rows(reader)
        except TrajadError as error:  # a feed cannot stop to ask, and its next line may be sound
            own, rows = Summary(rows_read=records.height), Rows(pl.DataFrame(), pl.DataFrame(), own)
            own.drop(Reason.MALFORMED, records.select(cause=pl.repeat(str(error), pl.len())))
        summary.add(own)
        return rows

    def _unwrapped(
        self, records: pl.DataFrame, column: str, time_column: str | None
    ) -> Iterator[pl.DataFrame]:
        for (arrival_s,), together in records.group_by(ARRIVAL, maintain_order=True):
            yield self._decoder.decode(wrapped_lines(together, column, time_column), arrival_s)

    def _reader(self, table: Table, layout: Layout, rows: pl.DataFrame, summary: Summary) -> RowReader:
        order = partial(self._date_order, rows[ARRIVAL][-1] if rows.height else 0)
        return RowReader(table, layout, self._options, order, summary)

    def _date_order(self, arrival_s: int, text: str, _: pl.Series) -> str:
        """A feed cannot stop to ask. Of the two readings of 03/04, the one nearer to today is meant."""

        def from_now_s(order: str) -> float:
            time_s = parse_times(pl.Series([text]), lambda _: order)["time"].dt.epoch("s").item()
            return float("inf") if time_s is None else abs(time_s - arrival_s)

        return self._options.date_order or min(("day-first", "month-first"), key=from_now_s)

    def _shown_units(self, reader: RowReader) -> dict[str, str]:
        """As far as the feed has shown them. They are judged anew each time that the sample has doubled."""
        if not self._units.sure and self._judged_rows < _MOST_SAMPLE_ROWS:
            self._motion_sample = sample = joined([self._motion_sample, *reader.samples()])
            if sample.height > 2 * self._judged_rows:
                fields = units.in_doubt(reader.layout, self._options)
                self._units = units.shown_by_positions(sample, reader.layout, fields)
                self._judged_rows = sample.height
        return {name: unit for name, unit in self._units.units.items() if name in reader.layout.columns}


def _rows(reader: RowReader) -> Rows:
    kept = [rows for rows, _ in reader.batches()]
    return Rows(joined(kept), joined(reader.particulars), reader.summary)

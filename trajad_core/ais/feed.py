"""A live feed of NMEA, read by the same decoder and the same rules as a file."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby

import polars as pl

from trajad_core.ais.columns.layout import recognise
from trajad_core.ais.columns.rows import RowReader
from trajad_core.ais.columns.times import parse_times
from trajad_core.ais.formats.nmea.decoder import Decoder
from trajad_core.ais.formats.nmea.sentences import split_lines
from trajad_core.ais.formats.table import table_of
from trajad_core.ais.loading import Rows, joined
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary


class FeedReader:
    """Between calls it keeps only the feed's clock and the messages that still lack a part."""

    def __init__(self, options: ImportOptions, name: str = "the feed") -> None:
        self._options, self._name, self._decoder = options, name, Decoder()

    def read(self, blocks: Iterable[tuple[float, bytes]]) -> Rows:
        """From blocks of whole lines, each after its time of arrival in seconds since 1970.

        The summary counts these blocks alone. Names and types come as `particulars`.
        """
        summary = Summary(segmentation=self._options.segmentation.to_dict())
        messages, arrival_s = [], 0
        for arrival_s, together in groupby(blocks, key=lambda block: int(block[0])):
            lines = split_lines(b"\n".join(text for _, text in together))
            messages.append(self._decoder.decode(lines, arrival_s))
        if not messages:
            return Rows(pl.DataFrame(), pl.DataFrame(), summary)
        table = table_of(self._name, pl.concat(messages, how="vertical_relaxed"))
        table.standard = True
        order = partial(self._date_order, arrival_s)
        reader = RowReader(table, recognise(table, self._options), self._options, order, summary)
        kept = [rows for rows, _ in reader.batches()]
        return Rows(joined(kept), joined(reader.particulars), summary)

    def _date_order(self, arrival_s: int, text: str, _: pl.Series) -> str:
        """A feed cannot stop to ask. Of the two readings of 03/04, the one nearer to today is meant."""

        def from_now_s(order: str) -> float:
            time_s = parse_times(pl.Series([text]), lambda _: order)["time"].dt.epoch("s").item()
            return float("inf") if time_s is None else abs(time_s - arrival_s)

        return self._options.date_order or min(("day-first", "month-first"), key=from_now_s)

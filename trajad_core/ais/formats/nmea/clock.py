"""The time of sentences that carry none, from the GPS sentences or base stations among them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from trajad_core.ais.plausible import EARLIEST, latest_plausible

# GPS counts weeks from 6 January 1980 in ten bits, so an old receiver's dates are 1,024 weeks early.
GPS_BEGINS_S, GPS_ROLLOVER_S = 315_964_800, 1024 * 7 * 86_400
_SAME_DAY_S = 86_400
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
            no_fix |= ((gps_s - GPS_BEGINS_S) % GPS_ROLLOVER_S < 7 * _SAME_DAY_S) & (
                gps_s < arrival_s - _SAME_DAY_S
            )
        if no_fix.any():
            self._note(
                "GPS sentences that give no possible date, as without a fix, were not used for the time."
            )
            gps_s = gps_s.set(no_fix.fill_null(False), None)
        may_be_early = (gps_s + GPS_ROLLOVER_S <= latest_s).fill_null(False)
        if may_be_early.any() and self._gps_is_early is None:
            # A log that is really so old has base stations that say the same.
            apart_s = (rows["station_s"] - gps_s.filter(may_be_early)[0]).abs()
            self._gps_is_early = 2 * (apart_s < 30 * _SAME_DAY_S).sum() <= apart_s.count()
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


def time_in_a_feed(given: pl.Expr, arrival: pl.Expr) -> pl.Expr:
    """A report's own time, unless it has none, or its receiver's clock is unset or 1,024 weeks behind."""
    moved_on = given + timedelta(seconds=GPS_ROLLOVER_S)
    is_behind = (moved_on - arrival).abs() < timedelta(seconds=_SAME_DAY_S)
    return pl.when(is_behind).then(moved_on).when(given >= EARLIEST).then(given).otherwise(arrival)

"""Time under a map: how many ships were heard when, the period that the analyst chose, and its replay."""

import json
import math
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from trajad_core.dashboard import state
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.errors import TrajadError
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data, kept
from trajad_core.store.period import Period

BARS = 120
MOST_COUNTED = 2_000_000  # reports; of more, an even sample finds the same ships
REPORTS_PER_PART = 150_000  # a replay reaches the browser in parts of about this size
FINEST_STEP_S = 20
LOST_AFTER_S, SPARSE_LOST_AFTER_S = 1800, 6 * 3600  # no ship is drawn gliding through a longer silence
TIME_S = pl.col("time").dt.epoch("s")


def chosen_period(time_bar_name: str) -> Period | None:
    """What this tab has chosen; None for all of the time."""
    try:
        start, end = map(datetime.fromisoformat, state.held(f"time/{time_bar_name}", "time").split("_"))
        return Period(start, end)
    except (ValueError, OverflowError, TrajadError):  # there is none, or a link's is mistyped
        return None


class TimeBar:
    """Over reports with `mmsi, time, lat, lon`, and perhaps `name` and `track`, each ship's in order of time.

    Maps whose time bars have one `name` share the chosen period.
    """

    def __init__(
        self,
        name: str,
        reports: pl.DataFrame,
        frame: Frame,
        sparse: bool = False,
        whole: Period | None = None,
    ) -> None:
        """`whole` is what shows until a period is chosen; by default the span of the reports."""
        self.name, self._reports, self._frame = name, reports, frame
        self._lost_after_s = SPARSE_LOST_AFTER_S if sparse else LOST_AFTER_S
        if whole is None:
            whole = Period(
                *reports.select(first=pl.min("time"), end=pl.max("time") + timedelta(seconds=1)).row(0)
            )
        minutes = (math.floor(whole.start.timestamp() / 60), math.ceil(whole.end.timestamp() / 60))
        self.whole = Period(*(datetime.fromtimestamp(60 * minute, UTC) for minute in minutes))
        self._traffic = kept(4)(self._count_traffic)
        self._part = kept(3)(self._replay_part)

    @property
    def period(self) -> Period | None:
        return chosen_period(self.name)

    def choose(self, period_s: list[int] | None) -> None:
        ends = (f"{datetime.fromtimestamp(time_s, UTC):%Y%m%dT%H%M}" for time_s in period_s or ())
        state.hold(**{f"time/{self.name}": "_".join(ends)})

    def for_browser(self, replay_at_s: float | None, replay_from: datetime | None) -> dict[str, Any]:
        period = self.period or self.whole
        return {
            "name": self.name,
            "start_s": period.start.timestamp(),
            "end_s": period.end.timestamp(),
            "is_narrowed": bool(self.period),
            "ships": self._traffic(period)[0],
            "replay": None if replay_at_s is None else self.replay_at(replay_at_s, period).url("replay"),
            "replay_from_s": replay_from and replay_from.timestamp(),
        }

    def replay_at(self, time_s: float, period: Period) -> HostedFile:
        """The part of the period's replay that holds this moment."""
        _, cuts_s = self._traffic(period)
        end = int(np.clip(np.searchsorted(cuts_s, time_s, "right"), 1, len(cuts_s) - 1))
        return self._part(cuts_s[end - 1], cuts_s[end])

    def _count_traffic(self, period: Period) -> tuple[list[int], list[int]]:
        """The ships heard in each bar of the chart, and the times that cut the period's replay into parts."""
        start_s, end_s = int(period.start.timestamp()), int(period.end.timestamp())
        heard = self._reports.select("mmsi", time_s=TIME_S).filter(
            pl.col("time_s").is_between(start_s, end_s)
        )
        some = heard.gather_every(1 + len(heard) // MOST_COUNTED)
        bars = min(BARS, max((end_s - start_s) // 60, 1))
        bar = ((pl.col("time_s") - start_s) * bars // (end_s - start_s)).clip(0, bars - 1)
        ships = np.bincount(some.select("mmsi", bar=bar).unique()["bar"].to_numpy(), minlength=bars)
        shares = np.linspace(0, 1, 2 + len(heard) // REPORTS_PER_PART)[1:-1]
        cuts_s = np.quantile(some["time_s"].to_numpy(), shares).astype(int).tolist() if len(shares) else []
        return ships.tolist(), sorted({start_s, *cuts_s, end_s})

    def _replay_part(self, start_s: int, end_s: int) -> HostedFile:
        columns = self._reports.columns
        sender = ["mmsi", "track"] if "track" in columns else ["mmsi"]  # two ships may send on one MMSI
        reports = (
            self._reports.lazy()
            .select(*sender, "lat", "lon", time_s=TIME_S, name="name" if "name" in columns else None)
            .filter(pl.col("time_s").is_between(start_s - self._lost_after_s, end_s + self._lost_after_s))
            .filter(pl.struct(*sender, pl.col("time_s") // FINEST_STEP_S).is_first_distinct())
            .collect()
        )
        ships = (
            reports.with_columns(lon=self._frame.unwrap(reports["lon"].to_numpy()))
            .group_by(sender, maintain_order=True)
            .agg("time_s", pl.col("lat", "lon").round(5), pl.col("name").cast(pl.String).drop_nulls().last())
        )
        head = json.dumps({"start_s": start_s, "end_s": end_s, "lost_after_s": self._lost_after_s})
        return HostedFile(f'{head[:-1]}, "ships": {ships.write_json()}}}'.encode())


@kept()
def time_bar_of(data: Data) -> TimeBar | None:
    """None for data without times."""
    traffic = data.traffic
    if not (traffic.timed and len(traffic.reports)):
        return None
    return TimeBar(f"{data.id}/{data.period}", traffic.reports, data.frame, traffic.summary.sparse)

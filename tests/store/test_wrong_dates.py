"""Wrong dates are kept out, or at least decide nothing."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from crossings import START, new_store, sailing

from trajad_core.ais import plausible
from trajad_core.ais.loading import load, read_rows
from trajad_core.ais.options import ImportOptions
from trajad_core.store.period import Period
from trajad_core.workspace.store import Workspace

NOW = datetime.now(UTC)


def dated(*times, mmsi=261000009):
    return sailing(mmsi, hours=len(times), every_min=60).with_columns(time=pl.Series(times))


def test_times_that_no_working_clock_gives_are_counted_and_kept_out():
    wrong = [datetime(year, 1, 6, tzinfo=UTC) for year in (1970, 1980, 2099)] + [NOW + timedelta(days=1)]
    rows = dated(*wrong, START, NOW + timedelta(hours=9))
    read = read_rows(rows)
    assert (len(read.kept), read.summary.dropped) == (2, {"implausible time": 4})
    assert len(read_rows(rows, ImportOptions(start="1979-01-01", end="2099-12-31")).kept) == 5


def test_days_of_strays_are_not_the_latest_and_sparse_data_has_none():
    days = [date(2025, 3, day) for day in range(1, 10)]
    assert (
        plausible.traffic_days(dict(zip(days, [2, 9000, 400, 8000, 1, 1, 1, 5, 1], strict=True))) == days[1:4]
    )
    assert plausible.traffic_days(dict.fromkeys(days, 3) | {days[-1]: 1}) == days
    assert plausible.traffic_days({days[0]: 50, date(2099, 1, 1): 5000}) == days[:1]


def test_a_stray_is_not_the_end_of_the_period_that_opens():
    workspace, rows = Workspace(), sailing(261000001, hours=72)
    data_id = workspace.add_dataset(load(rows), "Three days")
    workspace.append(data_id, read_rows(dated(START + timedelta(days=4), START + timedelta(days=400))))
    entry = workspace.dataset(data_id)
    assert entry.last == rows["time"].max()
    assert entry.latest_period(10**6) == Period.of_days(date(2025, 3, 1), date(2025, 3, 3))
    assert entry.latest_period(1) == Period.of_days(date(2025, 3, 3), date(2025, 3, 3))


@pytest.mark.parametrize("ahead_h", [1, 24, 9000])
def test_a_stray_does_not_empty_the_live_map(tmp_path, ahead_h):
    store = new_store(tmp_path / "data")
    store.append(read_rows([sailing(261000001 + ship, hours=5, every_min=1) for ship in range(3)]))
    store.receive(read_rows(dated(START + timedelta(hours=5 + ahead_h))))
    for _ in ("waiting", "settled"):
        assert len(store.latest_positions(timedelta(minutes=15))) == 3
        store.settle()


def test_a_feeds_clock_passes_over_strays_and_follows_a_real_break():
    times, clock = sailing(261000001, hours=10, every_min=1)["time"], plausible.FeedClock()
    assert clock.advance(times[:400]) == times[399]
    assert clock.advance(times[400:402] + timedelta(days=1)) == times[399]
    assert clock.advance(times[402:410]) == times[409]
    assert clock.advance(times[:20] + timedelta(days=3)) == times[19] + timedelta(days=3)

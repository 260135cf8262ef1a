"""`trajad data`: taking files out, other waters, and retention that asks."""

import time
from datetime import timedelta

import polars as pl
import pytest
from commanding import trajad_command
from crossings import assert_same, daily, new_store, sailing

import trajad_core as trajad
from trajad_core.ais.loading import load, read_rows
from trajad_core.errors import TrajadError
from trajad_core.progress import silent
from trajad_core.services.datasets import FileSource, ImportAttempt, import_files
from trajad_core.services.opened import workspace

DAYS = daily(sailing(261000001, hours=20 * 24).with_columns(lon=-60 + (pl.col("lon") + 60) / 20, sog=0.3))


@pytest.fixture
def add(tmp_path):
    """Puts a file in a watched folder, and gives the watch's summary."""
    (inbox := tmp_path / "inbox").mkdir()

    def run(name, rows, *options):
        if rows is not None:
            rows.write_csv(inbox / name, datetime_format="%Y-%m-%d %H:%M:%S")
        return trajad_command("watch", inbox, "--name", "Sea", "--once", *options)

    return run


def held():
    return workspace().open_dataset(workspace().datasets()[0].id)


def later(rows, days):
    return rows.with_columns(pl.col("time") + timedelta(days=days))


def test_a_file_taken_out_leaves_what_the_others_gave_and_stays_out(add, tmp_path):
    add("a.csv", pl.concat(DAYS[:2]))
    stranger = sailing(261000002, hours=30, lat=30.5).with_columns(sog=5.2, name=pl.lit("STRANGER"))
    add("b.csv", pl.concat([*DAYS[1:3], stranger], how="diagonal").with_columns(name=pl.lit("WRONG")))
    add("copy of a.csv", pl.concat(DAYS[:2]))
    summary = trajad_command("data", "Sea", "--take-out", tmp_path / "inbox" / "b.csv", "--take-out", "a.csv")
    assert (summary["reports"], summary["ships"]) == (288, 1)
    assert summary["files"] == [
        {"file": "copy of a.csv", "rows": 288, "first_day": "2025-03-01", "last_day": "2025-03-02"}
    ]
    assert_same(held(), load(tmp_path / "inbox" / "a.csv"), counts=False)
    assert add(None, None)["reports"] == 288
    with pytest.raises(TrajadError, match=r'from "b\.csv"\. It has rows from: copy of a\.csv'):
        trajad.data("Sea", take_out="b.csv")
    assert trajad.data("Sea", take_out="copy of a.csv")["reports"] == len(held().reports) == 0


def test_a_file_in_the_wrong_time_zone_is_taken_out_and_read_again(add):
    add("a.csv", DAYS[0])
    add("local.csv", DAYS[1].with_columns(pl.col("time") + timedelta(hours=1)))
    trajad.data("Sea", take_out="local.csv")
    add(None, None, "--time-zone", "Europe/Warsaw")
    assert held().reports["time"].to_list() == pl.concat(DAYS[:2])["time"].to_list()


def test_one_file_of_a_first_import_is_taken_out(tmp_path):
    files = {"a.csv": DAYS[0][:100], "b.csv": DAYS[0][90:], "c.csv": sailing(261000002, hours=30)}
    for name, rows in files.items():
        rows.with_columns(sog=5.0, cog=90.0).write_csv(tmp_path / name)
    workspace().add_dataset(load([tmp_path / name for name in files]), "Sea")
    trajad.data("Sea", take_out="b.csv")
    assert_same(held(), load([tmp_path / "a.csv", tmp_path / "c.csv"]), counts=False)


def test_files_of_one_name_are_told_apart_and_a_log_that_grows_is_one(add):
    for rows in (DAYS[0][:50], DAYS[0], DAYS[1]):
        add("export.csv", rows)
    with pytest.raises(TrajadError, match=r'2 files of that name.*#\w+" \(2 Mar 2025\)'):
        trajad.data("Sea", take_out="export.csv")
    assert trajad.data("Sea", take_out=trajad.data("Sea")["files"][1]["file"])["last"].startswith(
        "2025-03-01"
    )


@pytest.mark.parametrize(
    "far", [sailing(219000001, hours=5, lat=55), DAYS[1].with_columns(lat=pl.col("lon"), lon=pl.col("lat"))]
)
def test_a_file_from_another_sea_is_a_question_and_holds_up_no_other(add, tmp_path, far):
    add("a.csv", DAYS[0])
    DAYS[2].write_csv(tmp_path / "inbox" / "c.csv")
    with pytest.raises(TrajadError, match=r"far\.csv is from other waters.*--other-waters"):
        add("far.csv", far)
    assert len(held().reports) == 288
    assert add(None, None, "--other-waters")["new_reports"] == len(far)


def test_stray_dates_push_out_nothing(add):
    add("week.csv", pl.concat(DAYS[:7]))
    trajad.data("Sea", keep_days=7)
    assert add("strays.csv", pl.concat(day[70:71] for day in DAYS[8:15]))["reports"] == 7 * 144 + 7
    assert add("next.csv", DAYS[7])["new_reports"] == 144
    summary = trajad.data("Sea")
    assert (summary["first"][:10], summary["last"][:10], summary["stray_reports"]) == (
        "2025-03-02",
        "2025-03-08",
        7,
    )


@pytest.mark.parametrize("answer", [("--take-out", "swapped.csv"), ("--keep-days", 7)])
def test_a_week_with_day_and_month_swapped_deletes_nothing_until_it_is_answered(add, answer):
    add("week.csv", pl.concat(DAYS[:7]))
    trajad.data("Sea", keep_days=7)
    with pytest.raises(
        TrajadError, match=r"\(swapped\.csv\).*delete 1,008 reports.*--take-out.*--keep-days 7"
    ):
        add("swapped.csv", pl.concat(later(DAYS[0], 30 * month) for month in range(1, 8)))
    assert len(held().reports) == 14 * 144
    assert add("next.csv", DAYS[7])["new_reports"] == 144
    summary = trajad_command("data", "Sea", *answer)
    assert (summary["reports"], summary["first"][:10]) == (
        1008,
        "2025-03-02" if "--take-out" in answer else "2025-03-31",
    )
    assert workspace().datasets()[0].question is None


def test_days_that_really_passed_are_deleted_without_a_question(tmp_path, monkeypatch):
    store = new_store(tmp_path / "data")
    store.append(read_rows(DAYS[:3]))
    store.keep_days(3)
    added = store.append(read_rows(DAYS[3:9]))
    assert (added.new_reports, added.reports, added.question) == (6 * 144, 3 * 144, None)
    much_later_s = time.time() + 41 * 86_400
    monkeypatch.setattr(time, "time", lambda: much_later_s)
    added = store.append(read_rows([later(day, 40) for day in DAYS[7:10]]))
    assert (added.reports, added.question) == (3 * 144, None)


def test_a_run_of_thin_days_pushes_out_one_day_at_most(tmp_path):
    store = new_store(tmp_path / "data")
    store.append(read_rows(sailing(261000001, hours=72, every_min=1)))
    store.keep_days(3)
    for day in DAYS[3:7]:
        added = store.append(read_rows(day[:40]))
    assert added.reports == 2 * 1440 + 4 * 40 and added.question


def test_what_is_said_of_an_added_file_is_true_though_it_is_taken_out_during_the_search(
    tmp_path, monkeypatch
):
    data_id = workspace().add_dataset(load(DAYS[0]), "Sea")
    DAYS[1].write_parquet(path := tmp_path / "day.parquet")

    def take_out_meanwhile(*_):
        workspace().store(data_id).take_out(path.name)
        return 0

    monkeypatch.setattr("trajad_core.services.growing.search_changed_days", take_out_meanwhile)
    attempt = import_files(ImportAttempt(FileSource.of_path(path), add_to=data_id), silent)
    assert attempt.added == "Added 144 reports, with 0 new cases."


def test_adding_says_when_every_row_was_dropped(tmp_path):
    data_id = workspace().add_dataset(load(DAYS[:2]), "Sea")
    workspace().keep_days(data_id, 1)
    outcomes = []
    for rows in (DAYS[1], DAYS[0], DAYS[2].with_columns(lat=91.0), later(DAYS[2], 27_000)):
        rows.write_parquet(path := tmp_path / "day.parquet")
        attempt = import_files(ImportAttempt(FileSource.of_path(path), add_to=data_id), silent)
        outcomes.append((attempt.added_nothing, attempt.added))
    assert outcomes == [(False, "The data set already had these reports.")] + [
        (True, f"Nothing was added. Left out: 144 rows ({reason}).")
        for reason in ("older than the days kept", "no valid position", "implausible time")
    ]

"""Damage costs at most the damaged file's rows, is said, and is mended by the original."""

import random
import shutil
from pathlib import Path

import polars as pl
import pytest
from commanding import trajad_command
from crossings import assert_same, daily, flip, new_store, sailing
from polars.testing import assert_frame_equal

import trajad_core as trajad
from trajad_core.ais.loading import load, read_rows
from trajad_core.services.history import ship_history
from trajad_core.services.opened import workspace
from trajad_core.store import inbox, pieces

WILD = sailing(261000002, hours=72, lat=31).with_columns(lat=pl.col("lat") + 3 * (pl.int_range(432) == 200))
ROWS = pl.concat([sailing(261000001, hours=72), WILD]).with_columns(sog=5.2, cog=90.0)
DAYS = daily(ROWS)


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number, day in enumerate(DAYS):
        named = day.unique("mmsi").with_columns(lat=None, name=pl.format("SHIP {}", "mmsi"))
        pl.concat([day, named], how="diagonal_relaxed").write_parquet(folder / f"{number}.parquet")
    return sorted(folder.iterdir())


def grown(files):
    data_id = workspace().create_dataset("Sea")
    for file in files:
        workspace().append(data_id, load(file))
    return data_id, workspace().store(data_id)


@pytest.mark.parametrize("harm", [lambda path: flip(path, random.Random(0)), Path.unlink])
@pytest.mark.parametrize(
    "table", ["manifest", "rows", "particulars", "reports", "left_out", "hours", "ships"]
)
def test_a_data_set_that_has_grown_loses_nothing_and_says_what_happened(files, table, harm):
    data_id, store = grown(files[:2])
    path = store.folder / table if table == "manifest" else max((store.folder / table).iterdir())
    harm(path)
    ship_history("261000001")
    workspace().append(data_id, load(files[2]))
    notices = trajad.data("Sea", repair=True)["notices"]
    assert_same(workspace().open_dataset(data_id), load(files), counts=False)
    assert store.manifest.summary.rows_read == load(files).summary.rows_read
    if table in ("manifest", "rows", "particulars", "hours", "ships"):  # the others were written anew anyway
        assert path.name in notices[0] and "No report was lost" in notices[0]


def test_a_first_import_loses_one_piece_at_most_and_its_file_mends_it(files, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 150)
    whole = load([day.with_columns(name=pl.lit("ALBA")) for day in DAYS])
    for file, day in zip(files, DAYS, strict=True):
        day.with_columns(name=pl.lit("ALBA")).write_parquet(file)
    watch = ("watch", files[0].parent, "--name", "Sea", "--once")
    data_id = workspace().add_dataset(load(files), "Sea")
    trajad_command(*watch)
    store = workspace().store(data_id)
    piece = store.manifest.pieces("reports")[-2]
    flip(store.folder / piece.path, random.Random(1))

    left = workspace().open_dataset(data_id)
    assert len(left.reports) == len(whole.reports) - piece.rows
    assert "Lost: 144 rows of 3 Mar 2025" in left.summary.notes[0]
    assert "add again: 2.parquet" in trajad_command("data", "Sea")["notices"][0]
    assert trajad_command(*watch)["new_reports"] == piece.rows
    assert_same(store.open(), whole, counts=False)
    assert workspace().dataset(data_id).to_add_again == ()


@pytest.mark.parametrize("made", ["grown", "imported", "untimed", "released"])
def test_without_any_manifest_the_data_set_is_rebuilt_from_its_files(files, home, made):
    if made == "grown":
        grown(files)
    elif made == "released":
        shutil.copytree(next((Path(__file__).parents[1] / "workspace/stored").glob("*data2*")), home)
    else:
        workspace().add_dataset(load(ROWS.drop("time") if made == "untimed" else files), "Sea")
    (entry,) = workspace().datasets()
    before = workspace().open_dataset(entry.id)
    for path in workspace().store(entry.id).folder.glob("manifest*"):
        flip(path, random.Random(2))
    after = workspace().open_dataset(entry.id)
    assert_frame_equal(after.reports.select(before.reports.columns), before.reports)
    assert (workspace().dataset(entry.id).counts, after.timed) == (entry.counts, before.timed)
    assert "rebuilt from its sound files" in after.summary.notes[0]


def test_rebuilt_rows_of_two_files_find_their_files_again(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, ship in zip(paths, DAYS[0].partition_by("mmsi"), strict=True):
        ship.write_csv(path)
    data_id, store = grown(paths)
    flip(store.folder / store.manifest.pieces("rows")[0].path, random.Random(3))
    assert "add again: a.csv, b.csv" in trajad.data("Sea", repair=True)["notices"][0]
    for path in paths:
        assert workspace().append(data_id, load(path)).reports == len(DAYS[0])
    assert [file["file"] for file in trajad.data("Sea", take_out="a.csv")["files"]] == ["b.csv"]
    assert_same(store.open(), load(paths[1]), counts=False)


def test_a_damaged_delivery_is_counted_and_holds_up_no_other(tmp_path):
    store = new_store(tmp_path / "data")
    for day in DAYS[::2]:
        store.receive(read_rows(day))
    flip(path := inbox.deliveries(store.folder)[0].path, random.Random(0))
    assert store.settle().reports == len(DAYS[2])
    assert store.manifest.summary.dropped == {"lost with a damaged file": len(DAYS[0])}
    assert path.name in store.manifest.damage[0]
    assert not inbox.deliveries(store.folder)

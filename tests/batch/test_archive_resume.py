import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from archives import daily, eventful, lane, trajad

from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.model import file
from trajad_core.progress import silent
from trajad_core.services.cases import score_archive
from trajad_core.store import work
from trajad_core.store.archive import import_archive
from trajad_core.store.work import Batching

SMALL = Batching(part_rows=2000)


@pytest.fixture
def folder(tmp_path):
    return daily(pl.concat(lane(30)), tmp_path / "days")


def stop_before_writing(share, doing):
    if doing.startswith("Writing"):
        raise Cancelled


def interrupted(folder, output):
    with pytest.raises(Cancelled):
        import_archive([folder], output, ImportOptions(), SMALL, stop_before_writing)
    assert not output.exists()


def as_from_scratch(folder, output, *options):
    said = trajad("import", folder, "--output", output, "--part-rows", SMALL.part_rows, *options)[1]
    trajad("import", folder, "--output", fresh := output.with_name("fresh.csv"), *options)
    assert output.read_bytes() == fresh.read_bytes()
    assert not SMALL.folder_for(output).exists()
    return said


@pytest.mark.parametrize(
    ("name", "step", "finished_stages"), [("events", "survey_part", 2), ("cases", "compare_window", 4)]
)
def test_a_killed_run_carries_on(tmp_path, name, step, finished_stages):
    folder, output = daily(eventful(), tmp_path / "days"), tmp_path / "out.csv"
    command = [name, folder, "--output", output, "--part-rows", "3000"]
    (doom := tmp_path / "days" / ".doom").mkdir()
    (doom / step).touch()
    mortal = [sys.executable, Path(__file__).with_name("mortal.py"), *command]
    ended = subprocess.run(mortal, capture_output=True, text=True, env=os.environ | {"DOOM": str(doom)})
    assert ended.returncode == -signal.SIGKILL and not output.exists()
    assert str(SMALL.folder_for(output)) in ended.stderr and list(SMALL.folder_for(output).glob("draft-*/*"))

    said = trajad(*command)[1]
    assert "Reading files: 4 of 4 already done" in said and said.count("already done") == finished_stages
    trajad(name, folder, "--output", tmp_path / "fresh.csv")
    assert output.read_bytes() == (tmp_path / "fresh.csv").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"days", "out.csv", "fresh.csv"}


def test_an_edited_file_is_read_again_even_with_its_old_size_and_date(folder, tmp_path):
    interrupted(folder, output := tmp_path / "out.csv")
    before = (path := folder / "2024-06-14.csv").stat()
    path.write_text(path.read_text().replace("219000105", "219000905"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Reading files: 2 of 3 already done" in as_from_scratch(folder, output)
    assert "219000905" in output.read_text()


@pytest.mark.parametrize("options", [("--min-speed", 12.5), ("--start", "2024-06-15")])
def test_other_options_do_not_meet_old_work(folder, tmp_path, options):
    interrupted(folder, output := tmp_path / "out.csv")
    as_from_scratch(folder, output, *options)


def test_another_format_version_starts_again(folder, tmp_path, monkeypatch):
    interrupted(folder, output := tmp_path / "out.csv")
    monkeypatch.setattr(work, "FORMAT_VERSION", work.FORMAT_VERSION + 1)
    assert "already done" not in as_from_scratch(folder, output)


def test_dates_follow_a_changed_sibling(tmp_path):
    (folder := tmp_path / "days").mkdir()
    (folder / "a.csv").write_text("mmsi,time,lat,lon\n219000001,03/04/2024 10:00:00,56.1,4.1\n")
    (folder / "b.csv").write_text("mmsi,time,lat,lon\n219000002,13/04/2024 10:00:00,56.1,4.1\n")
    interrupted(folder, output := tmp_path / "out.csv")
    (folder / "b.csv").write_text("mmsi,time,lat,lon\n219000002,04/13/2024 10:00:00,56.1,4.1\n")
    as_from_scratch(folder, output)
    assert "219000001,2024-03-04" in output.read_text()


def test_another_model_scores_again(folder, tmp_path):
    trajad(
        "fit", folder, "--output", tmp_path / "m.trajad", "--detector", "kmeans", "--dpd", "regular", "--k", 9
    )
    model, output = file.load(tmp_path / "m.trajad"), tmp_path / "out.csv"
    options = ImportOptions(segmentation=Segmentation.from_dict(model.segmentation))
    with pytest.raises(Cancelled):
        score_archive(
            [folder], output, model.with_threshold("kmeans", 1e9), options, SMALL, stop_before_writing
        )
    score_archive([folder], output, model.with_threshold("kmeans", -1), options, SMALL)
    assert pl.read_csv(output)["flagged"].to_list() == [True] * 30


def test_a_damaged_file_costs_only_itself_and_the_folder_is_named(folder):
    (folder / "last.csv").write_text("<html>Not found</html>")
    said, output = [], folder / "out.csv"  # the work then lies among the input
    with pytest.raises(TrajadError, match=r"last\.csv is a web page"):
        import_archive([folder], output, ImportOptions(), SMALL, lambda _, doing: said.append(doing))
    assert f"kept in {SMALL.folder_for(output)}" in said[-1]
    (folder / "last.csv").unlink()
    summary, said = trajad("import", folder, "--output", output, "--part-rows", SMALL.part_rows)
    assert "3 of 3 already done" in said and summary["rows_read"] == 30 * 240


def test_only_our_own_folder_is_removed_from_a_given_work_folder(folder, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (scratch / "mine.txt").write_text("keep")
    assert (
        str(scratch)
        in trajad("import", folder, "--output", tmp_path / "out.csv", "--work-folder", scratch)[1]
    )
    assert list(scratch.iterdir()) == [scratch / "mine.txt"]


def test_a_second_run_for_the_same_output_is_refused(folder, tmp_path):
    with work.working(tmp_path / "out.csv", SMALL, silent) as first:
        with pytest.raises(TrajadError, match="Another trajad is working"):
            import_archive([folder], tmp_path / "out.csv", ImportOptions(), SMALL)
        assert first.folder.is_dir()

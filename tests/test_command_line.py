import json
import os
import subprocess
import sys
import zipfile

import polars as pl
import pytest
from seas import OFF_LANE, lane_traffic
from simulated import voyage

from trajad_core import cli
from trajad_core.machine import APP_DIR
from trajad_core.model import file


@pytest.fixture
def trajad(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds lanes.csv; gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    pl.concat([lane_traffic(49), voyage(OFF_LANE, 999)]).write_csv("lanes.csv")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["trajad", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code, *capsys.readouterr()

    return run


def test_fit_then_score(trajad):
    code, out, _ = trajad("fit lanes.csv --output m.trajad --json")
    fitted = json.loads(out)
    assert (code, fitted["trajectories"], fitted["real_flagged"], fitted["random_total"]) == (0, 50, 1, 60)

    code, out, _ = trajad("score lanes.csv --model m.trajad --output scores.csv --json")
    scores = pl.read_csv("scores.csv")
    assert (code, json.loads(out)["flagged"], len(scores)) == (0, 1, 50)
    assert scores.columns[:11] == [
        *("trajectory_id", "mmsi", "start", "end", "score", "flagged", "outside_share"),
        *("p_value", "reason", "odd_start", "odd_end"),
    ]
    assert scores.filter("flagged")["mmsi"].to_list() == [999]
    assert scores["score"].max() == pytest.approx(fitted["threshold"])

    trajad("score lanes.csv --model m.trajad --output scores.geojson --threshold -1000")
    with open("scores.geojson") as written:  # noqa: PTH123
        features = json.load(written)["features"]
    assert {(f["geometry"]["type"], f["properties"]["flagged"]) for f in features} == {("LineString", True)}


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ("--k 25", "Auto-encoder (2D, REGULAR, SIMP, K=25)"),
        ("--detector som --dims 4", "SOM (4D, K-means, GAUSS σ=0.5, K=100)"),
        ("--detector habits,DBSCAN --detector som", "Local habits + DBSCAN + SOM (2D, REGULAR, SIMP, K=400)"),
    ],
)
def test_options_left_out_take_the_papers_best(trajad, options, title):
    assert json.loads(trajad(f"fit lanes.csv --output m.trajad --json {options}")[1])["model"] == title


def test_score_splits_new_files_as_the_training_data_was_split(trajad):
    trajad("fit lanes.csv --output m.trajad --detector som --max-gap 90")
    reports = voyage([(-10, -10), (10, 10)], 5)
    pl.concat([reports[:30], reports[90:]]).write_csv("gap.csv")  # silent for an hour
    for options, trajectories in (("", 1), ("--max-gap 30", 2)):
        out = trajad(f"score gap.csv --model m.trajad --output s.csv --json {options}")[1]
        assert json.loads(out)["trajectories"] == trajectories
    assert file.load("m.trajad").segmentation["max_gap_min"] == 90


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit lanes.csv --output m.trajad --dpd regular --dims 4", "2D only"),
        ("fit lanes.csv --output m.trajad --detector forest", "forest"),
        ("fit missing.csv --output m.trajad", "missing.csv"),
        ("fit lanes.csv --output nowhere/m.trajad", "nowhere"),
        ("fit lanes.csv --output lanes.csv", "also an input"),
        ("score lanes.csv --model lanes.csv --output s.csv", "not a trajad model"),
        ("score lanes.csv --model m.trajad --output s.csv", "no model file"),
    ],
)
def test_bad_input_exits_2_with_its_cause(trajad, line, cause):
    code, out, err = trajad(line)
    assert (code, out) == (2, "")
    assert cause in err.splitlines()[-1]


def test_help_imports_nothing_heavy():
    probe = "import sys, trajad_core.cli; print({'numpy', 'polars', 'streamlit', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "set()\n"


def test_the_wheel_works_from_any_folder_with_its_samples(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", str(tmp_path)]
    subprocess.run(build, cwd=APP_DIR, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    visit = (
        "from streamlit.testing.v1 import AppTest; from trajad_core.machine import APP_DIR;"
        "app = AppTest.from_file(str(APP_DIR / 'app.py'), default_timeout=120).run();"
        "print(APP_DIR, len(app.exception), app.session_state['open']['model'] is not None);"
        "print((APP_DIR / '.streamlit/config.toml').exists())"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", visit], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(tmp_path / "site/trajad_core/_app"), "0", "True", "True"], done.stderr

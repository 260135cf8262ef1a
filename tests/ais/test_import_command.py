import json
import subprocess
import sys

import geopandas as gpd
import polars as pl
import pytest
from simulated import sail
from typer.testing import CliRunner
from voyages import plain

from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.cli import app
from trajad_core.commands.common import Reading
from trajad_core.errors import TrajadError
from trajad_core.tables import FORMATS, check_output, table_bytes, write_table


def test_import_writes_every_report_and_prints_the_account(tmp_path):
    reports = pl.concat([sail([12] * 10), sail([0] * 5, mmsi=7), sail([12] * 3, mmsi=992611001)])
    reports.rename({"lat": "n"}).with_columns(pl.col("sog") * 1.852).write_csv(tmp_path / "in.csv")
    options = ["--column", "lat=n", "--unit", "sog=km/h", "--output", str(tmp_path / "out.csv"), "--json"]
    done = CliRunner().invoke(app, ["import", str(tmp_path / "in.csv"), *options])
    summary = json.loads(done.stdout)
    assert (summary["rows_read"], summary["rows_kept"], summary["dropped"]) == (18, 15, {"not a ship": 3})
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[:2] == [
        "mmsi,time,lat,lon,sog,cog,trajectory_id",
        "261000001,2025-03-14T10:00:00Z,54.500123,18.7,12.0,0.0,261000001-20250314T100000",
    ]
    assert lines[-1].endswith(",0.0,0.0,")


def test_a_question_exits_2_naming_the_option_and_plain_files_load_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("mmsi,time,lat,lon\n1,03/04/2025 10:00,54.5,18.7\n")
    sail([12] * 10).write_parquet(tmp_path / "b.parquet")
    script = """
import sys
from trajad_core.cli import app, main
app(["import", "b.parquet", "--output", "b.csv"], standalone_mode=False)
app(["import", "b.csv", "--output", "c.parquet"], standalone_mode=False)
print("heavy:", {"pandas", "geopandas", "numba", "pyais", "shapely"} & set(sys.modules))
main()
"""
    arguments = [sys.executable, "-c", script, "import", "a.csv", "--output", "a.parquet"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert "heavy: set()" in done.stdout
    assert done.returncode == 2 and "--date-order" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "a.parquet").exists()


def test_typed_settings_override_a_models():
    of_model = Segmentation(stay_min=60, min_fixes=9)
    assert Reading().options(ImportOptions(segmentation=of_model)).segmentation == of_model
    assert Reading(min_fixes=4).options(ImportOptions(segmentation=of_model)).segmentation == Segmentation(
        stay_min=60, min_fixes=4
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("timed", [True, False])
def test_each_output_format_reads_back(format, timed, tmp_path):
    reports = sail([12.3] * 10).with_columns(name=pl.lit("=MEWA"), ship_type=70)
    traffic = load(reports if timed else reports.drop("time"))
    write_table(traffic.as_table(), path := tmp_path / f"out.{format}")
    assert plain(load([path])) == plain(traffic)
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


def test_tables_are_safe_for_spreadsheets_and_keep_odd_ids():
    frame = pl.DataFrame({"mmsi": ["007", "12"], "name": ["=1+1", "@A"], "lon": [-1.5, 2.0]})
    assert table_bytes(frame, "csv") == b"mmsi,name,lon\n007,'=1+1,-1.5\n12,'@A,2.0\n"
    assert pl.read_parquet(table_bytes(frame, "parquet"))["mmsi"].to_list() == ["007", "12"]
    assert pl.read_parquet(table_bytes(frame[1:], "parquet"))["mmsi"].to_list() == [12]


@pytest.mark.parametrize("format", ["geojson", "gpkg"])
def test_an_empty_table_is_still_a_map_file(format, tmp_path):
    write_table(sail([12] * 3).cast({"mmsi": pl.String}).clear(), path := tmp_path / f"out.{format}")
    assert len(gpd.read_file(path)) == 0


def test_outputs_are_checked_before_the_work(tmp_path):
    (given := tmp_path / "in.csv").touch()
    refused = {
        "out.xlsx": "Cannot tell the format",
        "gone/out.csv": "does not exist",
        "in.csv": "also an input",
    }
    for name, message in refused.items():
        with pytest.raises(TrajadError, match=message):
            check_output(tmp_path / name, inputs=[given])


def test_the_summary_prints_where_its_letters_are_unknown(tmp_path):
    (path := tmp_path / "a.csv").write_text("mmsi,lat,lon,Prędkość\n1,54.5,18.7,9\n", encoding="utf-8")
    done = CliRunner(charset="ascii").invoke(app, ["import", str(path), "-o", str(tmp_path / "out.csv")])
    assert done.exit_code == 0 and r"Pr\u0119dko" in done.stdout

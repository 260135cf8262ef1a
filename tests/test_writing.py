import json
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from simulated import sail

from trajad_core.tables import FORMATS, table_bytes, write_table

# A limit on file size fails writes as a full disk does, and needs no root.
SHORT_OF_ROOM = """
import resource, signal, sys
from trajad_core.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size to set.")
@pytest.mark.parametrize("ending", FORMATS)
def test_a_write_just_short_of_room_names_the_folder_and_keeps_the_old_file(tmp_path, ending):
    sail([12] * 3000, step_s=10).write_parquet(source := tmp_path / "day.parquet")
    (folder := tmp_path / "out").mkdir()
    output = folder / f"old.{ending}"

    def run(room):
        command = [sys.executable, "-c", SHORT_OF_ROOM, str(room), "import", source, "-o", output]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(10**9).returncode == 0
    good = output.read_bytes()
    failed = run(len(good) - 100)
    assert (failed.returncode, "Traceback" in failed.stderr) == (2, False)
    assert str(folder) in failed.stderr
    assert (output.read_bytes(), list(folder.iterdir())) == (good, [output])


@pytest.mark.parametrize(
    "name", ["a;b", "a!b", "(a)", "gpkg_x", "new!/r", "c:d/e", 'say "no"', "_x", "żółw", "[1]*", "x" * 245]
)
@pytest.mark.parametrize("ending", FORMATS)
def test_any_name_gets_the_data_and_nothing_else_is_left(tmp_path, name, ending):
    (output := tmp_path / "out" / f"{name}.{ending}").parent.mkdir(parents=True)
    write_table(sail([12] * 3), output)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [output]
    plain = output.rename(tmp_path / f"plain.{ending}")
    read = {"csv": pl.read_csv, "parquet": pl.read_parquet}.get(ending, pyogrio.read_dataframe)
    assert list(read(plain)["mmsi"]) == [261000001] * 3


@pytest.mark.parametrize(("text", "marked"), [("54°N", True), ("Świnoujście", True), ("Gdynia", False)])
def test_csv_has_a_byte_order_mark_where_excel_needs_one(text, marked):
    written = table_bytes(pl.DataFrame({"place": [text]}), "csv")
    assert written == b"\xef\xbb\xbf" * marked + f"place\n{text}\n".encode()


def test_a_geopackage_has_one_layer_per_kind_of_shape(tmp_path):
    line = shapely.LineString([(179, 0), (180, 0)])
    shapes = [line, shapely.Point(1, 2), shapely.MultiLineString([line, [(-180, 0), (-179, 0)]]), None]
    write_table(pl.DataFrame({"n": [1, 2, 3, 4]}), path := tmp_path / "cases.gpkg", shapes)
    assert dict(pyogrio.list_layers(path)) == {"cases_points": "Point", "cases_lines": "MultiLineString"}
    lines = pyogrio.read_dataframe(path, layer="cases_lines")
    assert (list(lines["n"]), list(shapely.length(lines.geometry))) == ([1, 3], [1, 2])
    assert list(pyogrio.read_dataframe(path, layer="cases_points")["n"]) == [2, 4]


@given(st.lists(st.tuples(st.text(), st.floats(-90, 90) | st.none(), st.floats(-180, 180)), max_size=5))
def test_geojson_gives_back_any_text_and_position(rows):
    frame = pl.DataFrame(rows, {"name": pl.String, "lat": pl.Float64, "lon": pl.Float64}, orient="row")
    features = json.loads(table_bytes(frame, "geojson"))["features"]
    assert [tuple(feature["properties"].values()) for feature in features] == rows
    assert [feature["geometry"] for feature in features] == [
        None if lat is None else {"type": "Point", "coordinates": [lon, lat]} for _, lat, lon in rows
    ]


def test_categories_are_plain_text_in_parquet(tmp_path):
    names = pl.Series("name", ["m last first", None, "z last first", "a last first"], pl.Categorical)
    write_table(names.to_frame(), path := tmp_path / "names.parquet")
    assert pl.read_parquet_schema(path) == {"name": pl.String}
    assert pq.read_table(path).to_pydict() == {"name": names.to_list()}
    assert not pa.types.is_dictionary(pq.read_schema(path).field("name").type)
    statistics = pq.read_metadata(path).row_group(0).column(0).statistics  # by which readers skip rows
    assert (statistics.min, statistics.max) == ("a last first", "z last first")

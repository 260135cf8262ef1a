"""Sound files as people have them: what their columns mean, their encodings, names and sizes."""

import json
import struct
import zipfile
import zlib
from datetime import timedelta

import polars as pl
import pytest
from simulated import sail
from voyages import plain, sizes

from tests.ais.test_formats import AS_TEXT, CSV, FEATURES, RECORDS, REPORTS, assert_same, points, zipped
from trajad_core.ais.formats import json_records, text
from trajad_core.ais.formats.gis import read_features
from trajad_core.ais.loading import load
from trajad_core.errors import TrajadError

SHIP = sail([12] * 20)


@pytest.mark.parametrize(
    ("own", "other", "other_stands_still"),
    [
        ("position_timestamp", "vessel_timestamp", True),
        ("position_timestamp", "position_update_timestamp", False),
        ("last_position_time", "timestamp", False),
        ("pos_rx_utc", "updated_at", False),
        ("received", "timestamp", True),
    ],
)
def test_the_time_of_the_position_beats_any_other(own, other, other_stands_still):
    time = pl.col("time").min() if other_stands_still else pl.col("time")
    table = SHIP.select((time + timedelta(minutes=7)).alias(other), pl.all()).rename({"time": own})
    assert plain(load(table)) == plain(load(SHIP))


@pytest.mark.parametrize("column", ["seg_id", "id"])
def test_a_segment_is_not_a_ship(column):
    segment = pl.format("{}-2025-03-14T10:00:00Z-{}", "mmsi", pl.int_range(20) // 10)
    traffic = load(SHIP.with_columns(segment.alias(column)).drop("mmsi"))
    assert traffic.ships()["mmsi"].to_list() == ["261000001"]


@pytest.mark.parametrize("key", ["id", "mmsi"])
@pytest.mark.parametrize("piece_bytes", [600, 1 << 20])
def test_an_id_beside_a_features_properties(key, piece_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", piece_bytes)
    features = [
        each | {key: record["mmsi"], "properties": {name: record[name] for name in ("time", "sog", "cog")}}
        for each, record in zip(FEATURES, RECORDS, strict=True)
    ]
    (path := tmp_path / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    assert_same(path)


def test_a_line_after_many_points_does_not_displace_them(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", 1000)
    monkeypatch.setattr(json_records, "SAMPLE_BYTES", 500)
    line = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": [[18, 54]] * 20}}
    collection = {"type": "FeatureCollection", "features": [*FEATURES, line]}
    (path := tmp_path / "a.geojson").write_text(json.dumps(collection))
    assert assert_same(path).summary.dropped == {"not a position report": 20}


def test_an_mmsi_is_the_same_with_and_without_its_zero():
    ids = ["027699001"] * 10 + ["27699001"] * 8 + ["002611001", "0042"]
    traffic = load(SHIP.with_columns(mmsi=pl.Series(ids)))
    assert traffic.ships().select("mmsi", "reports").rows() == [("0042", 1), ("27699001", 18)]
    assert (traffic.summary.dropped, sizes(traffic)) == ({"not a ship": 1}, [18])


@pytest.mark.parametrize(
    ("column", "written", "meant"),
    [
        ("SHIPTYPE", 8, "Tanker"),
        ("type", 7, "Cargo"),
        ("geartype", "squid_jigger", "Fishing"),
        ("vessel_class", "pots_and_traps", "Fishing"),
        ("vessel_ship_type", "set_gillnets", "Fishing"),
        ("선종코드", 60, "Passenger"),
    ],
)
def test_ship_types_as_providers_write_them(column, written, meant):
    table = SHIP.with_columns(pl.lit(written).alias(column), vessel_ais_class=pl.lit("A"))
    assert load(table).ships()["ship_type"].to_list() == [meant]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1250", "ŻÓŁW"), ("cp1252", "Ærø København"), ("cp949", "한라산 제주"), ("utf-16", "ŻÓŁW")],
)
def test_text_as_excel_saves_it(encoding, name, tmp_path):
    content = AS_TEXT.with_columns(name=pl.lit(name)).write_csv(separator=";")
    (path := tmp_path / "a.csv").write_bytes(content.encode(encoding))
    traffic = assert_same(path)
    assert set(traffic.reports["name"]) == {name}
    assert any("not UTF-8" in note for note in traffic.summary.notes) == encoding.startswith("cp")


def test_the_first_accent_may_come_late(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    names = pl.Series(["MEWA"] * 14 + ["Müller Göteborg"])
    (path := tmp_path / "a.csv").write_bytes(AS_TEXT.with_columns(name=names).write_csv().encode("cp1252"))
    assert set(assert_same(path).reports["name"]) == set(names)


def test_one_accent_far_into_one_long_line(tmp_path):
    records = [record | {"remark": "x" * 20_000, "name": "MEWA"} for record in RECORDS]
    records[-1]["name"] = "Café"
    (path := tmp_path / "a.json").write_text(json.dumps(records, ensure_ascii=False), encoding="utf-8")
    assert set(assert_same(path).reports["name"]) == {"MEWA", "Café"}


def test_korean_headers(tmp_path):
    korean = AS_TEXT.rename({"time": "일시", "lat": "위도", "lon": "경도", "sog": "속력", "cog": "침로"})
    (path := tmp_path / "a.csv").write_bytes(f"조회 기간 : 20250314\n{korean.write_csv()}".encode("cp949"))
    assert assert_same(path).summary.derived == []


@pytest.mark.parametrize("rule", ["----|---|---|---|---|---", "-----+-----+-----", "=========", ":--|--:|--"])
def test_a_rule_under_the_header(rule, tmp_path):
    (path := tmp_path / "a.txt").write_text(AS_TEXT.write_csv(separator="|").replace("\n", f"\n{rule}\n", 1))
    assert assert_same(path, mapping={"time": "time", "mmsi": "mmsi"}).summary.dropped == {}


def test_empty_files_among_others_are_named_and_passed_over(tmp_path):
    empty = {"a.csv": "", "b.json": "[]", "c.geojson": '{"type": "FeatureCollection", "features": []}'}
    for name, content in empty.items():
        (tmp_path / name).write_text(content)
    zipped(tmp_path / "d.zip", {})
    with pytest.raises(TrajadError, match="All of these files are empty"):
        load(tmp_path)
    zipped(tmp_path / "e.zip", {"day.csv": CSV, "night.csv": ""})
    assert [note.split()[0] for note in assert_same(tmp_path).summary.notes] == [
        *empty,
        "d.zip",
        "e.zip/night.csv",
    ]


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
@pytest.mark.parametrize("folder", ["10:30", "new!", "a;b", 'say "so"'])
def test_a_gis_file_opens_under_any_path(folder, name, tmp_path):
    (tmp_path / "plain").mkdir()
    points(2180).to_file(tmp_path / "plain" / name)
    path = (tmp_path / "plain").rename(tmp_path / folder) / name
    assert_same(path)
    shapes, attributes, _ = read_features(path)
    assert [shapes[0].x, shapes[0].y] == pytest.approx(list(REPORTS.select("lon", "lat").row(0)))
    assert attributes["mmsi"].to_list() == REPORTS["mmsi"].cast(pl.String).to_list()


def test_a_zip_packed_with_deflate64(tmp_path):
    # With no match as long as 258 bytes, the two methods write the same stream.
    content = bytearray(zipped(tmp_path / "a.zip", {"a.csv": CSV}).read_bytes())
    listing = content.rindex(b"PK\x01\x02")
    content[8] = content[listing + 10] = 9
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(NotImplementedError):
        zipfile.ZipFile(tmp_path / "a.zip").read("a.csv")
    assert_same(tmp_path / "a.zip")
    struct.pack_into("<I", content, listing + 16, zlib.crc32(CSV) ^ 1)
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(TrajadError, match="damaged"):
        load(tmp_path / "a.zip")


@pytest.mark.parametrize(
    "value",
    [
        {"type": "Topology", "objects": {"a": {"type": "LineString", "arcs": [0]}}, "arcs": [[[0, 1]]]},
        {"a": [1, {"b": 2}, [3]], "c": {"d": [[], {}]}},
        [{"a": {"b": 1}}, {"a": [1, 2]}, {"a.b": 3}],
        [{"a": {"b": 1}, "a.b": 3}],
        [{}],
    ],
)
def test_valid_json_is_never_called_damaged(value, tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps(value))
    with pytest.raises(TrajadError) as refusal:
        load(path)
    assert not any(word in str(refusal.value) for word in ("damaged", "again", "cut off"))


def test_geojson_inside_an_answer(tmp_path):
    answer = {"status": "ok", "time": "2026-01-01T00:00:00Z", "data": {"type": "FeatureCollection"}}
    answer["data"]["features"] = FEATURES
    (path := tmp_path / "a.json").write_text(json.dumps(answer))
    assert_same(path)


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"data": rows, "mmsi": 261000001}])
def test_a_long_json_list_is_read_piece_by_piece(wrap, tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(json_records, "SAMPLE_BYTES", 10_000)
    monkeypatch.setattr(json_records, "MAX_WHOLE_BYTES", 100_000)
    ship = (
        sail([1] * 2000).drop("mmsi").with_columns(pl.col("time").dt.to_string(), remark=pl.lit('],"\\' * 9))
    )
    (path := tmp_path / "261000001.json").write_text(json.dumps(wrap(ship.to_dicts())))
    assert plain(load(path)) == plain(load(sail([1] * 2000)))
    path.write_text(path.read_text()[:-99])
    with pytest.raises(TrajadError, match="is cut off"):
        load(path)


def test_a_stray_cell_far_from_the_table_is_named(tmp_path):
    cells = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    members = {"xl/workbook.xml": "", "xl/worksheets/sheet1.xml": f"<sheetData>{cells}</sheetData>"}
    with pytest.raises(TrajadError, match="column XFD and row 1048576"):
        load(zipped(tmp_path / "a.xlsx", members))

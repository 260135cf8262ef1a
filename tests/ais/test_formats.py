import bz2
import gzip
import io
import json
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from functools import reduce
from operator import xor

import geopandas as gpd
import polars as pl
import pyais
import pyarrow as pa
import pytest
import shapely
from simulated import START, sail
from voyages import plain, sizes

from trajad_core.ais.areas import parse_area
from trajad_core.ais.formats import archives, json_records, text
from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions
from trajad_core.errors import TrajadError

REPORTS = pl.concat([sail([12] * 8, course=45), sail([9] * 7, mmsi=219000002, lon=19.1, course=90)])
AS_TEXT = REPORTS.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
RECORDS, CSV = AS_TEXT.to_dicts(), AS_TEXT.write_csv().encode()


def assert_same(path, **options):
    traffic = load([path], ImportOptions(**options))
    rounded = [
        each.reports.with_columns(
            pl.col("lat", "lon").round(4), pl.col("mmsi", "trajectory_id").cast(pl.String)
        )
        .select("mmsi", "time", "lat", "lon", "sog", "cog", "trajectory_id")
        .to_dicts()
        for each in (traffic, load(REPORTS))
    ]
    assert rounded[0] == rounded[1]
    return traffic


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def points(crs):
    table = AS_TEXT.drop("lat", "lon").to_pandas()
    return gpd.GeoDataFrame(
        table, geometry=gpd.points_from_xy(REPORTS["lon"], REPORTS["lat"]), crs=4326
    ).to_crs(crs)


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]
)
def test_compressed_text(pack, tmp_path):
    (path := tmp_path / "day.csv.packed").write_bytes(pack(CSV))
    assert_same(path)
    path.write_bytes(pack(CSV)[:-30])
    with pytest.raises(TrajadError, match="damaged or cut off"):
        load([path])


def test_a_zip_with_other_things_in_it(tmp_path):
    first, second = (part.write_csv().encode() for part in (AS_TEXT[:5], AS_TEXT[5:]))
    members = {
        "../a.csv": first,
        "x/b.csv.gz": gzip.compress(second),
        "README.txt": "Hi",
        "__MACOSX/._a.csv": "\0",
    }
    assert "README.txt" in assert_same(zipped(tmp_path / "day.zip", members)).summary.notes[0]
    assert [path.name for path in tmp_path.iterdir()] == ["day.zip"]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_tar_is_read_whole_or_refused(mode, tmp_path):
    with tarfile.open(path := tmp_path / "days.tar", mode) as archive:
        for rows in (AS_TEXT[:5], AS_TEXT[5:]):  # appended under one name
            member, content = tarfile.TarInfo("./../day.csv"), rows.write_csv().encode()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    assert_same(path)
    path.write_bytes(path.read_bytes()[: 1024 if mode == "w" else -30])  # just after the first file
    with pytest.raises(TrajadError, match="damaged or cut off"):
        load([path])


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_two_files_of_one_name_in_a_zip_are_both_read(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "days.zip", "w") as archive:
        for rows in (AS_TEXT[:5], AS_TEXT[5:]):
            archive.writestr("day.csv", rows.write_csv())
    assert_same(path)


def test_what_a_folder_holds_beside_its_data_is_named(tmp_path):
    (tmp_path / "day.csv").write_bytes(CSV)
    (tmp_path / "lone.dbf").touch()
    (tmp_path / "more").symlink_to(tmp_path.parent)
    notes = " ".join(assert_same(tmp_path).summary.notes)
    assert "lone.dbf" in notes and "more" in notes


@pytest.mark.parametrize("name", ["{}/track.csv", "track.{}.csv", "ship_{}_2025.csv"])
def test_files_without_ids_are_told_apart_by_their_paths(name, tmp_path):
    for (mmsi,), rows in AS_TEXT.group_by("mmsi"):
        (path := tmp_path / name.format(mmsi)).parent.mkdir(exist_ok=True)
        rows.drop("mmsi").write_csv(path)
    assert_same(tmp_path)
    assert load(list(tmp_path.rglob("*.csv"))).summary.ships == 2


def test_blocks_of_any_size_give_the_same_rows(tmp_path, monkeypatch):
    AS_TEXT.with_columns(name=pl.lit("TWO\nLINES")).write_csv(path := tmp_path / "day.csv")
    for block_bytes in range(150, 230, 7):
        monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
        assert assert_same(path).summary.rows_read == 15


def test_archives_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", len(CSV) - 1)
    (tmp_path / "day.gz").write_bytes(gzip.compress(CSV))
    for path in (tmp_path / "day.gz", zipped(tmp_path / "day.zip", {"day.csv": CSV})):
        with pytest.raises(TrajadError, match="more than the limit"):
            load([path])


def nested(record, kind="PositionReport"):
    position = {
        "Latitude": record["lat"],
        "Longitude": record["lon"],
        "Sog": record["sog"],
        "Cog": record["cog"],
    }
    about = {"MMSI": record["mmsi"], "time_utc": record["time"]}
    return {"Message": {kind: position | {"Timestamp": 5}}, "MetaData": about}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS, indent=2),
        json.dumps({"status": "ok", "count": 15, "data": RECORDS}),
        json.dumps([{"ERROR": False}, RECORDS]),
        json.dumps(AS_TEXT.to_dict(as_series=False)),
        json.dumps([AS_TEXT.columns, *AS_TEXT.rows()]),
        AS_TEXT.to_pandas().to_json(),
        AS_TEXT.to_pandas().to_json(orient="split"),
        AS_TEXT.to_pandas().to_json(orient="index"),
        AS_TEXT.group_by("mmsi").agg(positions=pl.struct(pl.exclude("mmsi"))).write_json(),
        json.dumps({mmsi: rows.drop("mmsi").to_dicts() for (mmsi,), rows in AS_TEXT.group_by("mmsi")}),
        json.dumps(
            [record | {"lat": str(record["lat"])} if at % 2 else record for at, record in enumerate(RECORDS)]
        ),
        AS_TEXT.write_ndjson(),
        "\n".join(json.dumps(nested(record)) for record in RECORDS),
        AS_TEXT.write_ndjson() + '{"mmsi": 2610',
        json.dumps({"class A": RECORDS[:8], "class B": RECORDS[8:]}),
        AS_TEXT.group_by("mmsi").agg(pl.all()).write_json(),
        AS_TEXT.group_by("mmsi").agg(pl.all().last(), track=pl.struct(pl.exclude("mmsi"))).write_json(),
        json.dumps([record | {"heard_by": [{"lat": 54, "lon": 18}] * 2} for record in RECORDS]),
        json.dumps([{"ship": {"time": RECORDS[0]["time"]}, "last": record} for record in RECORDS]),
        json.dumps([nested(record, f"Class{record['mmsi'] % 2}") for record in RECORDS]),
    ],
    ids=range(20),
)
@pytest.mark.parametrize("in_pieces", [False, True])
def test_json_in_its_usual_shapes(content, in_pieces, tmp_path, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(json_records, "PIECE_BYTES", 400)
        monkeypatch.setattr(json_records, "_MAX_WRAPPING_BYTES", 70)
    (path := tmp_path / "day.json").write_text(content)
    assert set(assert_same(path).summary.dropped) <= {"malformed row"}


def test_kinds_of_message_and_keys_that_come_late_in_json_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", 700)
    monkeypatch.setattr(json_records, "SAMPLE_BYTES", 100)
    static = {"Message": {"ShipStaticData": {"Type": 80}}, "MetaData": {"MMSI": 261000001}}
    records = [*(nested(record, f"Class{record['mmsi'] % 2}") for record in RECORDS), static]
    (path := tmp_path / "stream.json").write_text("\n".join(map(json.dumps, records)))
    assert assert_same(path).ships()["ship_type"].to_list() == [None, "Tanker"]


def test_a_blank_field_is_not_filled_from_another_part_of_its_record(tmp_path):
    records = [{"ship": record | {"name": None}, "port": {"name": "GDANSK"}} for record in RECORDS]
    (path := tmp_path / "day.json").write_text(json.dumps(records))
    assert "GDANSK" not in assert_same(path, mapping={"name": "ship.name"}).reports["name"]


def test_json_items_that_are_no_records_are_counted(tmp_path):
    (path := tmp_path / "day.json").write_text(json.dumps([*RECORDS, None, "timeout"]))
    assert assert_same(path).summary.dropped == {"malformed row": 2}


def test_parquet_with_a_list_for_each_field(tmp_path):
    REPORTS.group_by("mmsi").agg(pl.all()).write_parquet(tmp_path / "ships.parquet")
    assert_same(tmp_path)


FEATURES = [
    {
        "type": "Feature",
        "properties": record | {"remark": '"features": [{,\\'},
        "geometry": {"type": "Point", "coordinates": [record["lon"], record["lat"]]},
    }
    for record in RECORDS
]


@pytest.mark.parametrize("piece_bytes", [600, 1 << 20])
def test_what_is_no_feature_is_counted(piece_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", piece_bytes)
    monkeypatch.setattr(json_records, "_MAX_WRAPPING_BYTES", 200)
    features = [*FEATURES[:4], "timeout", None, *FEATURES[4:]]
    collection = {
        "type": "FeatureCollection",
        "bbox": [18, 54, 20, 55],
        "features": features,
        "links": [{}, {}],
    }
    (path := tmp_path / "day.geojson").write_text(json.dumps(collection, indent=1))
    assert assert_same(path).summary.dropped == {"malformed row": 2}
    path.write_text("\n".join(map(json.dumps, FEATURES)) + '\n\ngarbled\n{"type": "Fea')
    traffic = assert_same(path)
    assert traffic.summary.dropped == {"malformed row": 2} and "ship_type" not in traffic.reports


def test_an_area_is_never_read_in_part(tmp_path):
    box = {"type": "Feature", "geometry": shapely.geometry.mapping(shapely.box(18, 54, 19, 55))}
    collection = {"type": "FeatureCollection", "features": [box, box | {"geometry": {"type": "Box"}}]}
    (path := tmp_path / "area.geojson").write_text(json.dumps(collection))
    with pytest.raises(TrajadError, match="Part of area"):
        parse_area(str(path))


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    def cell(value):
        is_text = isinstance(value, str)
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if is_text else f"<c><v>{value}</v></c>"

    def sheet(rows):
        body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        return f"<worksheet><sheetData>{body}</sheetData></worksheet>"

    serial = REPORTS.with_columns(pl.col("time").dt.epoch("s") / 86400 + 25569)
    links = "".join(
        f'<Relationship Id="r{n}" Target="worksheets/{n}.xml" Type="x/worksheet"/>' for n in (1, 2)
    )
    members = {
        "xl/workbook.xml": '<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">'
        '<sheets><sheet name="Notes" r:id="r1"/><sheet name="AIS" r:id="r2"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "_rels/.rels": '<Relationships><Relationship Id="r" Target="xl/workbook.xml" Type="http://schemas.'
        'openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>',
        "xl/worksheets/1.xml": sheet([["Exported on Friday"]]),
        "xl/worksheets/2.xml": sheet([["Positions"], serial.columns, *serial.rows()]),
    }
    assert "Notes" in assert_same(zipped(tmp_path / "day.xlsx", members)).summary.notes[0]


@pytest.mark.parametrize("crs", [4326, 2180])
@pytest.mark.parametrize("name", ["day.geojson", "day.gpkg", "day.shp.zip", "day.parquet", "arrow.parquet"])
def test_points_from_a_gis_in_any_crs(name, crs, tmp_path):
    path = tmp_path / name
    if name.endswith("parquet"):
        points(crs).to_parquet(path, geometry_encoding="geoarrow" if name.startswith("arrow") else "WKB")
    else:
        points(crs).to_file(path, **({"driver": "ESRI Shapefile"} if "shp" in name else {}))
    assert_same(path)


def test_parquet_partitioned_by_ship_with_nested_positions(tmp_path):
    for (mmsi,), rows in REPORTS.group_by("mmsi"):
        (folder := tmp_path / f"mmsi={mmsi}").mkdir()
        rows.select("time", "sog", "cog", at=pl.struct("lat", "lon")).write_parquet(folder / "0.parquet")
    assert_same(tmp_path)


def test_a_column_of_wkt_points(tmp_path):
    AS_TEXT.with_columns(geom=pl.format("POINT ({} {})", "lon", "lat")).drop("lat", "lon").write_csv(
        tmp_path / "a.csv"
    )
    assert_same(tmp_path / "a.csv")


def lines_file(path, with_times):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "LineString", "coordinates": rows.select("lon", "lat").rows()},
            "properties": {"mmsi": str(mmsi), "last_seen": rows["time"][-1]}
            | ({"coordTimes": rows["time"].to_list()} if with_times else {}),
        }
        for (mmsi,), rows in AS_TEXT.group_by("mmsi")
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("with_times", [False, True])
def test_lines_are_trajectories(with_times, tmp_path):
    traffic = load([lines_file(tmp_path / "lines.geojson", with_times)])
    assert (traffic.timed, sizes(traffic)) == (with_times, [7, 8])
    compared = ("mmsi", "lat", "lon", *(["time"] if with_times else []))
    assert plain(traffic, *compared) == plain(load(REPORTS), *compared)


def test_gpx_tracks_are_ships(tmp_path):
    point = '<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>'
    tracks = "".join(
        f"<trk><name>{mmsi}</name><trkseg>"
        f"{''.join(point.format(**row) for row in rows.to_dicts())}<trkpt/></trkseg></trk>"
        for (mmsi,), rows in AS_TEXT.group_by("mmsi")
    )
    (path := tmp_path / "day.gpx").write_text(
        f'<?xml version="1.0"?><gpx version="1.1" creator="t">{tracks}</gpx>'
    )
    compared = ("mmsi", "time", "lat", "lon")
    assert plain(traffic := load([path]), *compared) == plain(load(REPORTS), *compared)
    assert traffic.summary.dropped == {"malformed row": 2}


def test_a_polygon_in_any_crs_filters(tmp_path):
    triangle = shapely.Polygon([(18.6, 54.4), (19.3, 54.4), (18.6, 54.7)])  # its box holds both ships
    gpd.GeoSeries([triangle], crs=4326).to_crs(2180).to_file(path := tmp_path / "area.gpkg")
    traffic = load(REPORTS, ImportOptions(area=parse_area(str(path))))
    assert traffic.summary.dropped == {"outside the area": 7}
    with pytest.raises(TrajadError, match="belongs in the area filter"):
        load([path])


@pytest.mark.parametrize("east", [-179.5, 180.5])
def test_a_polygon_across_180_keeps_what_lies_in_it(tmp_path, east):
    box = shapely.Polygon([(179.5, 54), (east, 54), (east, 55), (179.5, 55)])
    (path := tmp_path / "area.geojson").write_text(shapely.to_geojson(box))
    ships = pl.concat(sail([12] * 5, n, lon=lon) for n, lon in enumerate([179.7, -179.7, 179.2, 18.7], 1))
    traffic = load(ships, ImportOptions(area=parse_area(str(path))))
    assert traffic.ships()["mmsi"].to_list() == ["1", "2"]


def sentences(**fields):
    return pyais.encode_dict(fields, talker_id="AI", sentence_type="VDM")


def checked(body):
    return f"{body}*{reduce(xor, body.encode()):02X}"


STAMPS = {
    "tag block": lambda time, line: f"\\{checked(f's:rx1,c:{time.timestamp():.0f}')}\\{line}",
    "milliseconds": lambda time, line: f"\\{checked(f'c:{time.timestamp():.0f}250')}\\{line}",
    "after": lambda time, line: f"{line},r003669987,{time.timestamp():.0f}",
    "before": lambda time, line: f"{time:%Y-%m-%d %H:%M:%S}.123 {line}",
    "day first": lambda time, line: f"{line};{time:%d/%m/%Y %H:%M:%S}",
    "gatehouse": lambda time, line: (
        f"${checked(f'PGHP,1,{time:%Y,%m,%d,%H,%M},0,11,219,,2190067,1,62')}\n{line}"
    ),
}


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_nmea_with_the_time_anywhere(stamp, tmp_path):
    lines = [
        stamp(
            time, sentences(type=1 if sog > 10 else 18, mmsi=mmsi, lat=lat, lon=lon, speed=sog, course=cog)[0]
        )
        for mmsi, time, lat, lon, sog, cog in REPORTS.iter_rows()
    ]
    first, second = sentences(type=5, mmsi=261000001, shipname="MEWA", ship_type=80, draught=7.5, to_bow=90)
    lines += [
        stamp(START, first),
        "$GPGGA,100000,5430.0,N,01842.0,E,1,08,0.9,5,M,46,M,,*47",
        second,
        stamp(START, sentences(type=4, mmsi=2610001, lat=54.5, lon=18.5)[0]),
        stamp(START, sentences(type=1, mmsi=5, lat=54.5, lon=18.5)[0].replace(",1000", ",1001")),
        stamp(START, first),
        "garbled",
    ]
    (path := tmp_path / "day.log").write_text("\r\n".join(lines))
    traffic = assert_same(path)
    assert traffic.summary.dropped == {
        "not a position report": 2,
        "not a ship": 1,
        "bad checksum": 1,
        "message with a part missing": 1,
        "malformed row": 1,
    }
    assert traffic.ships().select("name", "ship_type", "draught", "length").row(1) == (
        "MEWA",
        "Tanker",
        7.5,
        90,
    )


def test_every_sentence_on_a_line_is_accounted_for(tmp_path):
    (one,), (other,) = (sentences(type=1, mmsi=mmsi, lat=54.5, lon=18.5) for mmsi in (261000001, 261000002))
    lines = [f"1741946400 {one} {other}", f"1741946460 {one}1741946520 {other}", "1741946580 !AIV"]
    (path := tmp_path / "day.log").write_text("\n".join(lines))
    summary = load([path]).summary
    assert (summary.rows_kept, summary.dropped) == (2, {"no valid time": 2, "malformed row": 1})


def test_bare_nmea_has_no_times_and_cannot_join_timed_files(tmp_path):
    lines = (
        sentences(type=1, mmsi=row["mmsi"], lat=row["lat"], lon=row["lon"], speed=9)[0] for row in RECORDS
    )
    (tmp_path / "bare.txt").write_text("\n".join(lines))
    traffic = load([tmp_path])
    assert (traffic.timed, sizes(traffic)) == (False, [7, 8])
    (tmp_path / "timed.csv").write_bytes(CSV)
    with pytest.raises(TrajadError, match=r"timed\.csv has times and bare\.txt has none"):
        load([tmp_path])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (bytes(range(256)) * 9, "binary file"),
        (b"%PDF-1.7", "a PDF document"),
        (b"<!DOCTYPE html><html>Not found</html>", "web page"),
        (b"Dear\ncolleague\n", "not a table"),
        (b"PAR1" + bytes(50), "damaged or cut off"),
        (b"PK\x03\x04" + bytes(50), "damaged or cut off"),
        (b"\xd0\xcf\x11\xe0" + bytes(50), "not a readable workbook"),
        (b"SQLite format 3\0" + bytes(50), "damaged, cut off or incomplete"),
        (b'{"type": "FeatureCollection", "features": [{"type": "Fea', "is cut off"),
        (json.dumps(RECORDS).encode()[:-20], "is cut off"),
        (b"[]", "no records"),
        (b"day.csv".ljust(257, b"\0") + b"ustar" + CSV * 9, "damaged or cut off"),
        (b'<?xml version="1.0"?><kml></kml>', "is XML"),
        (b'{"type": "FeatureCollection", "features": []}', "no GeoJSON feature"),
        (b'mmsi,wkt\n1,"LINESTRING (19 54, 19 55)"', "holds lines"),
        (json.dumps({"all": {"a": RECORDS, "b": RECORDS}}).encode(), "several lists of positions"),
        (b'{"error": "quota exceeded"}', "hold latitude and longitude"),
    ],
    ids=range(19),
)
def test_a_bad_file_gets_a_message_naming_the_cause(content, message, tmp_path):
    (path := tmp_path / "day.csv").write_bytes(content)
    with pytest.raises(TrajadError, match=rf"day\.csv.*{message}"):
        load([path])


def database(path, journal="delete", **tables):
    with closing(sqlite3.connect(path)) as log:
        log.execute(f"PRAGMA journal_mode = {journal}")
        for name, rows in tables.items():
            log.execute(f'CREATE TABLE "{name}" ({", ".join(rows.columns)})')
            log.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * rows.width)})', rows.rows())
        log.commit()
    return path


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_sqlite_log_with_its_list_of_ships(tmp_path, journal):
    tables = {
        "ports": pl.DataFrame({"name": ["Hel"], "lat": [54.6], "lon": [18.8]}),
        "position log": AS_TEXT,
        "ships": pl.DataFrame({"mmsi": [261000001], "name": ["MEWA"]}),
    }
    (folder := tmp_path / "log #1?").mkdir()
    path = database(folder / "ais.db", journal, **tables)
    traffic = assert_same(folder)
    assert traffic.ships()["name"].to_list() == [None, "MEWA"]
    assert "These tables of ais.db were not read: ports." in traffic.summary.notes
    assert list(folder.iterdir()) == [path]


def test_a_sqlite_log_that_is_being_written(tmp_path):
    path = database(tmp_path / "ais.sqlite", "wal", log=AS_TEXT.head(1))
    with closing(sqlite3.connect(path)) as writer:
        writer.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", AS_TEXT.slice(1).rows())
        writer.commit()
        assert_same(path)


def test_a_sqlite_log_of_sentences(tmp_path):
    fields = REPORTS.select("mmsi", "lat", "lon", speed="sog", course="cog").to_dicts()
    raw = [pyais.encode_dict({"type": 1, **each})[0] for each in fields]
    assert_same(database(tmp_path / "ais.db", log=pl.DataFrame({"received": AS_TEXT["time"], "raw": raw})))


def test_only_a_damaged_sqlite_log_is_called_damaged(tmp_path):
    with pytest.raises(TrajadError, match=r"Cannot tell which columns of notes\.db, table notes"):
        load(database(tmp_path / "notes.db", notes=pl.DataFrame({"said": ["hello"]})))
    path = database(tmp_path / "ais.db", log=pl.concat([AS_TEXT] * 100))
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(TrajadError, match=r"ais\.db is damaged"):
        load(path)

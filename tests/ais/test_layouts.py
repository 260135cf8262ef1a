"""Exports that nobody has seen: other names, units, times and ways of writing numbers."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from simulated import sail
from voyages import plain

from trajad_core.ais.columns.names import meaning_of
from trajad_core.ais.formats import text
from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.errors import TrajadError

MOMENT = datetime(2025, 3, 14, 15, 4, 5, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        (path := tmp_path / "export.csv").write_bytes(content.encode(encoding))
        return load([path], ImportOptions(**options))

    return read


@pytest.mark.parametrize(
    ("column", "field", "unit"),
    [
        ("# Timestamp", "time", None),
        ("DATE TIME (UTC)", "time", None),
        ("msgtime", "time", None),
        ("position_updated_at", "time", None),
        ("MMSI Number", "mmsi", None),
        ("Latitude (°N)", "lat", None),
        ("LAT_DD", "lat", None),
        ("Längengrad", "lon", None),
        ("Długość geograficzna", "lon", None),
        ("Prędkość [km/h]", "sog", "km/h"),
        ("SPEED_KNOTSx10", "sog", "kn/10"),
        ("speedOverGround", "sog", None),
        ("Speed over ground (SOG)", "sog", None),
        ("speed_mps", "sog", "m/s"),
        ("sog_kn", "sog", "kn"),
        ("Message.PositionReport.Cog", "cog", None),
        ("Draft (ft)", "draught", "ft"),
        ("Ship type", "ship_type", None),
        ("Wind speed", None, None),
        ("Cargo type", None, None),
        ("ETA", None, None),
        ("port_lat", None, None),
    ],
)
def test_columns_are_recognised_by_meaning(column, field, unit):
    meaning = meaning_of(column)
    assert (meaning and meaning.field) == field
    assert unit is None or meaning.unit == unit


@pytest.mark.parametrize(
    "written",
    [
        "2025-03-14T15:04:05Z",
        "2025-03-14 15:04:05.000000 UTC",
        "2025-03-14 16:04:05+01:00",
        "2025-03-14 16:04:05+01",
        "2025-03-14T10:34:05-0430",
        "2025-03-14 15:04:05.000123456 +0000 UTC",
        "2025-03-14 16:04:05 CET",
        "2025-03-14 17:04:05 GMT+2",
        "2025-03-14 15:04:05,000",
        "2025-03-14 15.04.05",
        "2025/3/14 15:04:05",
        "20250314T150405Z",
        "20250314_150405",
        "20250314150405",
        "14/03/2025 15:04:05",
        "14.03.25 15:04:05",
        "14-03-2025 15:04:05",
        "3/14/2025 3:04:05 PM",
        "3/14/2025, 3:04:05\u202fpm",
        "14-MAR-25 03.04.05 PM",
        "14 March 2025 15:04:05",
        "Mar 14, 2025 15:04:05",
        "Fri, 14 Mar 2025 15:04:05 GMT",
        "Fri Mar 14 15:04:05 UTC 2025",
        "15:04:05 14/03/2025",
        " 2025-03-14  15:04:05 ",
        "1741964645",
        "1741964645.0",
        "1741964645000",
        "1741964645000000000",
        "45730.627835648",
        "45730,627835648",
    ],
)
def test_times_in_any_spelling(written, read):
    assert read(f"mmsi;time;lat;lon\n1;{written};54.5;18.7\n").reports["time"].to_list() == [MOMENT]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date;Time", "14.03.2025;15:04:05"),
        ("Datum;UTC", "2025-03-14 00:00:00;15:04:05"),
        ("date;hhmmss", "20250314;150405"),
        ("Time (UTC+1);ETA", "2025-03-14 16:04:05;2025-03-15 06:00:00"),
        ("seen;eta", "2025-03-14 15:04:05;2025-03-15 06:00:00"),
        ("timestamp;time_utc", "5;2025-03-14 15:04:05"),
        ("Local time;Time UTC", "2025-03-14 16:04:05;2025-03-14 15:04:05"),
        ("year;month;day;hour;minute;second", "2025;3;14;15;4;5"),
    ],
)
def test_times_in_other_columns(header, cells, read):
    assert read(f"mmsi;lat;lon;{header}\n1;54.5;18.7;{cells}\n").reports["time"].to_list() == [MOMENT]


def test_mixed_offsets_and_fractions_keep_their_order(read):
    times = ["2025-03-30T01:59:59.25+01:00", "2025-03-30T03:00:00+02:00", "2025-03-30 01:00:00.5"]
    traffic = read(
        "mmsi,time,lat,lon\n" + "".join(f"1,{time},54.5000{i},18.7\n" for i, time in enumerate(times))
    )
    one = datetime(2025, 3, 30, 1, tzinfo=UTC)
    assert traffic.reports["time"].to_list() == [one + timedelta(seconds=s) for s in (-0.75, 0, 0.5)]


@pytest.mark.parametrize("order", ["time", "ship", "newest first"])
def test_local_times_through_the_night_when_clocks_go_back(order):
    midnight_min = (datetime(2025, 10, 25, 23, tzinfo=UTC) - sail([0])["time"][0]).total_seconds() / 60
    true = pl.concat(sail([12] * 24, mmsi=ship, step_s=600, start_min=midnight_min + ship) for ship in (1, 2))
    rows = true if order == "ship" else true.sort("time", descending=order != "time")
    local = rows.with_columns(pl.col("time").dt.convert_time_zone("Europe/Warsaw").dt.replace_time_zone(None))
    traffic = load(local, ImportOptions(time_zone="Europe/Warsaw"))
    assert plain(traffic) == plain(load(true))


def test_ships_heard_in_only_one_of_the_hours_that_come_twice():
    change_min = (datetime(2025, 10, 26, 1, tzinfo=UTC) - sail([0])["time"][0]).total_seconds() / 60
    spans = {1: (-120, 240), 2: (-120, 90), 3: (20, 90)}  # minutes from the change, and minutes heard
    true = pl.concat(sail([12] * n, ship, start_min=change_min + at) for ship, (at, n) in spans.items())
    local = true.with_columns(pl.col("time").dt.convert_time_zone("Europe/Warsaw").dt.replace_time_zone(None))
    assert plain(load(local, ImportOptions(time_zone="Europe/Warsaw"))) == plain(load(true))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "14/03/2025 03:04:05 p. m."),
        ("time", "2025-03-14 오후 3:04:05"),
        ("time", "2025-03-14 17:04:05 SAST"),
        ("time,AMPM", "2025-03-14 03:04:05,PM"),
        ("time,timezone", "2025-03-14 15:04:05,UTC"),
        ("time (seconds since 2025-03-01)", 13 * 86_400 + 15 * 3600 + 4 * 60 + 5),
        ("time (seconds since 2025-03-14 15:00)", 245),
    ],
)
def test_times_completed_by_their_name_or_neighbours(read, header, cells):
    assert read(f"mmsi,lat,lon,{header}\n1,54.5,18.7,{cells}\n").reports["time"][0] == MOMENT


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Timestamp (IST)", "2025-03-14 20:34:05"),
        ("Timestamp (JST)", "2025-03-14 20:34:05"),
        ("time", "2025-03-14 20:34:05 IST"),
        ("time,timezone", "2025-03-14 20:34:05,+05:30"),
    ],
)
def test_a_hint_of_local_time_is_asked_about(read, header, cells):
    content = f"mmsi,lat,lon,{header}\n1,54.5,18.7,{cells}\n"
    with pytest.raises(Question) as asked:
        read(content)
    assert asked.value.about == "time_zone"
    assert read(content, time_zone="Asia/Kolkata").reports["time"][0] == MOMENT


def test_a_date_run_together_with_a_short_year_is_no_count(read):
    with pytest.raises(Question, match="250314150405"):
        read("mmsi,lat,lon,time\n1,54.5,18.7,250314150405\n")


def test_day_and_month_are_never_guessed(read):
    content = "mmsi,time,lat,lon\n1,03/04/2025 10:00,54.5,18.7\n"
    with pytest.raises(Question, match="03/04/2025 10:00") as asked:
        read(content)
    assert asked.value.about == "date_order"
    assert read(content, date_order="day-first").summary.first == "2025-04-03T10:00:00Z"
    assert read(content, date_order="month-first").summary.first == "2025-03-04T10:00:00Z"
    with pytest.raises(Question, match="day first and with the month first"):
        read(content + "1,13/04/2025 10:00,54.5,18.7\n1,04/14/2025 10:00,54.5,18.7\n")


def test_a_later_row_or_file_settles_the_date_order(tmp_path, monkeypatch):
    header, open_row = "mmsi,time,lat,lon\n", "1,03/04/2025 10:00,54.5,18.7\n"
    (tmp_path / "a.csv").write_text(header + open_row)
    (tmp_path / "b.csv").write_text(header + open_row * 20 + "1,03/13/2025 10:00,54.5,18.7\n")
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    assert (
        load([tmp_path]).summary.first == load([tmp_path / "b.csv"]).summary.first == "2025-03-04T10:00:00Z"
    )


def test_the_danish_layout_is_known_to_be_day_first(read):
    traffic = read(
        "# Timestamp;Type of mobile;MMSI;Latitude;Longitude;Navigational status;SOG;IMO;Name;Ship type\n"
        "03/04/2025 10:00:00;Class A;219000001;54,5;18,7;Under way using engine;6,4;Unknown;;Undefined\n"
        "03/04/2025 10:00:00;Base Station;2190064;56,7;11,5;Unknown value;;Unknown;;Undefined\n"
        "03/04/2025 10:00:09;Class A;219000001;54,5;18,7;Moored;0,0;9295268;HAVET;Towing long/wide\n"
    )
    assert (traffic.summary.first, traffic.summary.dropped) == ("2025-04-03T10:00:00Z", {"not a ship": 1})
    assert plain(traffic, "status", "name", "ship_type", "imo") == [
        {"status": status, "name": "HAVET", "ship_type": "Tug", "imo": "9295268"}
        for status in ("Under way", "Moored")
    ]


@pytest.mark.parametrize(
    ("lat", "lon"),
    [
        ("54,5", "−18,75"),
        ("54°30'N", "18°45'W"),
        ("54° 30\u2032 0″ N", "018° 45\u2032 00″ W"),
        ("N54 30.000", "W018 45.000"),
        ("54.5N", "18.75 W"),
        ("5430.000N", "01845.000W"),
        ("54.5°", "(18.75)"),
        ("5.45E+01", " -18.75 "),
    ],
)
def test_positions_in_any_spelling(lat, lon, read):
    assert read(f"mmsi;time;lat;lon\n1;1741964645;{lat};{lon}\n").reports.select("lat", "lon").row(0) == (
        54.5,
        -18.75,
    )


def test_hemispheres_in_columns_of_their_own(read):
    traffic = read("mmsi,time,lat,N/S,lon,E/W\n1,1741964645,33.5,S,70.25,W\n2,1741964645,33.5,N,70.25,E\n")
    assert traffic.reports.select("lat", "lon").rows() == [(-33.5, -70.25), (33.5, 70.25)]


@pytest.mark.parametrize(
    "mmsi", ["261000001.0", "261,000,001", "261 000 001", "2.61000001E+08", "'261000001"]
)
def test_ids_as_spreadsheets_write_them(mmsi, read):
    assert read(f"mmsi;time;lat;lon\n{mmsi};1741964645;54.5;18.7\n").reports["mmsi"][0] == "261000001"


@pytest.mark.parametrize(
    ("column", "factor"), [("SPEED", 10), ("sog", 10), ("speed", 1.852), ("speed", 1852 / 3600), ("speed", 1)]
)
def test_an_unstated_speed_unit_is_read_off_the_positions(column, factor):
    reports = sail([5] * 20).with_columns(pl.col("sog") * factor).rename({"sog": column})
    traffic = load(reports)
    assert traffic.reports["sog"].to_numpy() == pytest.approx(5, abs=0.01)
    assert any("as its values show" in note for note in traffic.summary.notes) == (factor != 1)


def test_marinecadastre_negative_courses_are_unwrapped_and_signed_ones_turned(read):
    row = "1,2025-03-14T10:00:00,54.5,18.7,-60.6\n"
    assert read("MMSI,BaseDateTime,LAT,LON,COG\n" + row).reports["cog"][0] == pytest.approx(349)
    assert read("mmsi,time,lat,lon,course\n" + row).reports["cog"][0] == pytest.approx(299.4)


CLEAN = "mmsi,time,name,lat,lon\n1,2025-03-14 10:00,MEWA,54.5,18.7\n2,2025-03-14 10:01,ORZEL,54.6,18.8\n"


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(" ", "T").replace(",", "   "),
        CLEAN.replace("\n", ",\n") + ",,,,\n \n",
        CLEAN.replace("MEWA", ' "MEWA"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Positions by time, lat and lon\nExported: 2025-03-15\n\n" + CLEAN,
        CLEAN.replace("lon\n", "lon\n,UTC,,deg,deg\n"),
        CLEAN.replace("\n2,", "\nmmsi,time,name,lat,lon\n2,"),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(content, read):
    assert plain(read(content)) == plain(read(CLEAN))


def test_utf16_from_a_spreadsheet(read):
    assert plain(read(CLEAN.replace(",", "\t"), "utf-16")) == plain(read(CLEAN))


@pytest.mark.parametrize("name", ['"MEWA', 'ME"WA', 'MEWA"', '"ME\nWA"', '"ME"WA'])
def test_a_quote_in_a_name_swallows_no_rows(name, read):
    traffic = read(
        CLEAN.replace("MEWA", name).replace("ORZEL", name) + '3,2025-03-14 10:02,"A, B",54.7,18.9\n'
    )
    assert traffic.reports["lat"].to_list() == [54.5, 54.6, 54.7]
    assert traffic.reports["name"][2] == "A, B"


@pytest.mark.parametrize(
    ("content", "about", "message", "answer"),
    [
        (
            "id,time,a,b\n1,1741964645,54.5,18.7",
            "mapping",
            "hold latitude",
            {"mapping": {"lat": "a", "lon": "B"}},
        ),
        (
            "261000001,1741964645,54.5,18.7",
            "mapping",
            "column 1, column 2",
            {"mapping": {"lat": "column 3", "lon": "column 4"}},
        ),
        (
            "mmsi,Time,lat,lon,x1,x2\n1,15:04:05,54.5,18.7,14 Mar 2025,1 Jan 2020",
            "mapping",
            r'Column "Time" of export.csv has no date \(row 2: "15:04:05"\)',
            {"mapping": {"date": "x1"}},
        ),
        (
            "mmsi,a,b,lat,lon\n1,2025-03-14 15:04:05,2025-03-14 15:09:00,54.5,18.7",
            "mapping",
            "several columns of times",
            {"mapping": {"time": "a"}},
        ),
        (
            "mmsi,Local time,lat,lon\n1,2025-03-14 16:04:05,54.5,18.7",
            "time_zone",
            "local times",
            {"time_zone": "Europe/Warsaw"},
        ),
        (
            "mmsi,time,lat,lon\n1,1741964645,32700000,11220000",
            "units",
            "not in degrees",
            {"units": {"lat": "min/10000", "lon": "min/10000"}},
        ),
        (
            "mmsi,time,lat,lon\n1,25-03-14 15:04:05,54.5,18.7",
            "date_order",
            "the day, the month or the year",
            {"date_order": "year-first"},
        ),
        (
            "hull,time,lat,lon\nA,1741964645,54.5,18.7\nB,1741964645,54.9,18.1",
            "mapping",
            "names the ship",
            {"mapping": {"mmsi": "hull"}},
        ),
    ],
)
def test_doubt_is_a_question_that_an_option_answers(content, about, message, answer, read):
    with pytest.raises(Question, match=message) as asked:
        read(content)
    assert asked.value.about == about and asked.value.preview.first_rows.height
    assert read(content, **answer).reports.select("time", "lat", "lon").row(0) == (MOMENT, 54.5, 18.7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("mmsi,time,lat,lon\n2.61E+08,1741964645,54.5,18.7", "spreadsheet has rounded the MMSIs"),
        ("mmsi,time,lat,lon\n1,1741964645,139.7,35.6", "swapped"),
        ("mmsi,date,lat,lon\n1,2025-03-14,54.5,18.7", "no date with a time of day"),
        ("mmsi,time,lat,lon\n1,17,54.5,18.7", "not dates"),
        ("mmsi,time,lat,lon\n1,45730,54.5,18.7\n1,45790,54.51,18.7", "not dates"),
        ("mmsi,time,lat,lon\n", "header but no rows"),
    ],
)
def test_what_cannot_be_read_says_why(content, message, read):
    with pytest.raises(TrajadError, match=message):
        read(content)


def test_a_log_without_ids_is_one_ship(tmp_path):
    sail([12] * 20).drop("mmsi").with_columns(satellites=pl.int_range(20) % 3 + 7).write_csv(
        tmp_path / "mewa.csv"
    )
    assert load([tmp_path / "mewa.csv"]).trajectories.table["mmsi"].to_list() == ["mewa"]


def test_a_list_of_ships_beside_the_positions_gives_names(tmp_path):
    sail([12] * 10).write_csv(tmp_path / "positions.csv")
    (tmp_path / "ships.csv").write_text("MMSI,Name,Ship type\n261000001,MEWA@@@,Crude Oil Tanker\n")
    (tmp_path / "README.txt").write_text("About this export")
    assert load([tmp_path]).ships().select("name", "ship_type", "flag", "reports").rows() == [
        ("MEWA", "Tanker", "Poland", 10)
    ]


@pytest.mark.parametrize("ends", ["to_bow,to_stern,x,y", "dimBow,dimStern,x,y", "A,B,C,D"])
def test_length_is_the_distance_to_the_bow_plus_that_to_the_stern(read, ends):
    traffic = read(f"mmsi,time,lat,lon,{ends}\n261000001,2025-03-14T10:00Z,54.5,18.7,100,20,5,5\n")
    assert traffic.reports["length"].item() == 120


def test_a_base_stations_date_is_not_taken_for_the_ships_times(read):
    traffic = read(
        "type,mmsi,timestamp,rxtime,lat,lon\n4,2610001,2025-03-14T10:00Z,20250314100000,54.5,18.5\n"
        "1,261000001,,20250314150405,54.5,18.7\n"
    )
    assert traffic.reports["time"].item() == MOMENT


def test_message_types_are_no_ship_types_and_63_knots_is_no_speed(read):
    traffic = read(
        "ssvid,timestamp,type,lat,lon,speed\n261000001,2025-03-14T10:00Z,AIS.27,54.5,18.7,63\n"
        "261000001,2025-03-14T10:10Z,AIS.1,54.52,18.7,7.2\n2610001,2025-03-14T10:10Z,AIS.4,54.5,18.5,\n"
    )
    assert "ship_type" not in traffic.reports and traffic.summary.dropped == {"not a ship": 1}
    assert traffic.reports["sog"].to_list() == pytest.approx([7.2, 7.2], abs=0.1)


def test_static_messages_with_times_are_a_list_of_ships_but_unknown_positions_are_not(tmp_path):
    sail([12] * 5).write_csv(tmp_path / "dynamic.csv")
    (tmp_path / "static.csv").write_text(
        "sourcemmsi,shipname,tobow,tostern,t\n261000001,MEWA,90,9,1741946400\n"
    )
    assert load([tmp_path]).ships().select("name", "length").rows() == [("MEWA", 99)]
    (tmp_path / "static.csv").write_text("mmsi,name,phi,lambda,t\n261000001,MEWA,54.512,18.701,1741946400\n")
    with pytest.raises(Question, match="latitude and longitude"):
        load([tmp_path])


def test_files_pasted_together(read):
    first, second = (sail([12] * 5, mmsi=mmsi) for mmsi in (261000001, 261000002))
    summary = read(first.write_csv(include_header=False) + second.write_csv()).summary
    assert (summary.rows_kept, summary.dropped) == (10, {"no valid position": 1})
    swapped = second.select("mmsi", "time", "lon", "lat", "sog", "cog")
    with pytest.raises(TrajadError, match=r'second header.*"lon" under "lat"'):
        read(first.write_csv() + swapped.write_csv())


TWO_SHIPS = pl.concat([sail([12] * 8, course=45), sail([9] * 8, mmsi=219000002, lon=19.1, course=90)])


@pytest.mark.parametrize(
    "halves",
    [
        {"OBS_DATE": "%d/%m/%Y", "OBS_TIME": "%H:%M:%S"},
        {"OBS_DATE": "45730", "OBS_TIME": "%H:%M:%S"},
        {"a": "%H:%M", "b": "%d.%m.%Y"},
        {"LogDate": "%Y%m%d", "LogTime": "%H%M%S"},
        {"Time": "%I:%M:%S %p", "logged on": "%d-%b-%y"},
        {"sheet day": "%Y-%m-%d 00:00:00", "sheet clock": "1899-12-31 %H:%M:%S"},
        {"OBS_DATE": "%Y-%m-%d", "OBS_TIME": "%H:%M", "ETA_DATE": "2025-04-01", "ETA_TIME": "06:00"},
    ],
)
def test_a_date_and_a_time_are_found_under_any_names(read, halves):
    written = {name: pl.col("time").dt.strftime(layout) for name, layout in halves.items()}
    traffic = read(TWO_SHIPS.with_columns(**written).drop("time").write_csv())
    assert plain(traffic) == plain(load(TWO_SHIPS))


def test_two_dates_beside_a_time_of_day_are_asked_about(read):
    with pytest.raises(Question, match="LANDED, FISHED, AT"):
        read("mmsi,lat,lon,LANDED,FISHED,AT\n261000001,54.5,18.7,2025-03-15,2025-03-14,10:00\n")


@pytest.mark.parametrize("column", ["vessel_id", "id", "callsign", "name"])
@pytest.mark.parametrize("lacking", [0, None])
def test_ships_without_an_mmsi_are_told_apart_by_another_id(read, column, lacking):
    ships = [
        sail([12] * 8, lon=18 + at / 5).with_columns(pl.lit(other).alias(column), mmsi=pl.lit(mmsi, pl.Int64))
        for at, (mmsi, other) in enumerate([(lacking, "A1"), (lacking, "B2"), (261000001, "C3")])
    ]
    ships[2][3, "mmsi"] = lacking
    traffic = read(pl.concat(ships).write_csv())
    assert traffic.ships().select("mmsi", "reports").rows() == [("261000001", 8), ("A1", 8), ("B2", 8)]
    assert read(pl.concat(ships[:2]).write_csv()).ships()["mmsi"].to_list() == ["A1", "B2"]


def test_ships_may_be_numbered_from_zero(read):
    numbered = TWO_SHIPS.with_columns(mmsi=pl.col("mmsi").rle_id(), name=pl.format("SHIP {}", "mmsi"))
    assert read(numbered.write_csv()).ships()["mmsi"].to_list() == ["0", "1"]


@pytest.mark.parametrize(
    ("codes", "types"),
    [
        ([6, 70], ["Service", "Cargo"]),
        ([7, 4, 38, 39], ["Service", "Service", "Fishing", "Law enforcement"]),
        ([6, 7, 8, 0], ["Passenger", "Cargo", "Tanker", None]),
    ],
)
def test_one_digit_is_a_whole_ship_type_if_any_file_has_longer_ones(tmp_path, codes, types):
    for at, code in enumerate(codes):
        sail([12] * 8, mmsi=261000001 + at).with_columns(shiptype=code).write_csv(tmp_path / f"{at}.csv")
    traffic = load(tmp_path)
    assert traffic.ships()["ship_type"].to_list() == types
    assert any("first digit" in note for note in traffic.summary.notes) == (max(codes) < 10)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("MEWA@X7", "MEWA"),
        ("Mewa@@@x", "Mewa"),
        ("@@@@@K", None),
        ("ops@port", "ops@port"),
        ("@HOME", "@HOME"),
    ],
)
def test_text_from_the_air_ends_at_its_first_padding(read, written, name):
    assert read(sail([12] * 8).with_columns(name=pl.lit(written)).write_csv()).ships()["name"].item() == name

"""What a live feed makes of JSON lines, junk and wrong clocks."""

import json
import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from simulated import START, sail
from test_nmea import base_station, checked, loaded, position, sentences, tagged, times
from voyages import plain

from trajad_core.ais.feed import FeedReader
from trajad_core.ais.loading import Rows, assemble, joined
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Reason, Summary

REPORTS = pl.concat([sail([12] * 6, course=45), sail([9] * 6, mmsi=219000002, lon=19.1)]).sort("time")
ROWS = REPORTS.to_dicts()
ROLLOVER = timedelta(weeks=1024)


def fed(arrivals):
    """The traffic of lines that come one at a time, each after its time of arrival."""
    reader, summary = FeedReader(ImportOptions()), Summary()
    parts = [reader.read([(arrival.timestamp(), f"{lines}\r\n".encode())]) for arrival, lines in arrivals]
    for each in parts:
        summary.add(each.summary)
    return assemble(Rows(joined([p.kept for p in parts]), joined([p.particulars for p in parts]), summary))


def catcher(row, **more):
    return {"class": "AIS", "ipv4": 1681915905, "nmea": [position(row)], "ssc": 1500000123, **more}


def decoded(row):
    return {"type": 1, "mmsi": row["mmsi"], "lat": row["lat"], "lon": row["lon"], "speed": row["sog"]}


def stream(row):
    kind = "PositionReport" if row["mmsi"] % 2 else "StandardClassBPositionReport"
    report = {"UserID": row["mmsi"], "Latitude": row["lat"], "Longitude": row["lon"], "Sog": row["sog"]}
    about = {"MMSI": row["mmsi"], "ShipName": "MEWA", "time_utc": f"{row['time']:%F %T}.000 +0000 UTC"}
    return {"MessageType": kind, "Message": {kind: report}, "MetaData": about}


def feature(row):
    point = {"type": "Point", "coordinates": [row["lon"], row["lat"]]}
    about = {"mmsi": row["mmsi"], "time": row["time"].isoformat()}
    return {"type": "Feature", "geometry": point, "properties": about}


@pytest.mark.parametrize(
    "record",
    [
        lambda row: row | {"time": row["time"].isoformat()},
        lambda row: catcher(row, rxtime=f"{row['time']:%Y%m%d%H%M%S}"),
        lambda row: catcher(row, rxuxtime=row["time"].timestamp()),
        lambda row: catcher(row, toa=row["time"].timestamp(), **decoded(row)),
        stream,
        feature,
    ],
)
def test_json_lines_give_in_a_feed_what_they_give_in_a_file(tmp_path, record):
    lines = [json.dumps(record(row)) for row in ROWS]
    traffic = fed((START + timedelta(days=3), line) for line in lines)
    assert plain(traffic) == plain(loaded(tmp_path, lines))
    assert times(traffic) == REPORTS.sort("mmsi", "time")["time"].to_list()


@pytest.mark.parametrize(
    ("prefix", "record"), [("", catcher), ("log: ", catcher), ("", lambda row: catcher(row, **decoded(row)))]
)
def test_no_other_number_of_a_receiver_is_taken_for_the_time(tmp_path, record, prefix):
    lines = [prefix + json.dumps(record(row)) for row in ROWS]
    assert set(times(fed(zip(REPORTS["time"], lines, strict=True)))) == set(REPORTS["time"])
    assert not loaded(tmp_path, lines).timed


def test_the_date_in_a_few_messages_is_not_the_time_of_all(tmp_path):
    records = [catcher(row, rxuxtime=row["time"].timestamp(), **decoded(row)) for row in ROWS]
    records[0] |= {"type": 11, "timestamp": "2019-05-01T00:00:00Z"}
    assert sorted(times(loaded(tmp_path, map(json.dumps, records)))) == REPORTS["time"].to_list()


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_json_and_nmea_may_come_in_one_block(end):
    lines = [json.dumps(decoded(ROWS[0])), position(ROWS[1])]
    assert len(fed([(START, end.join(lines))]).reports) == 2


def test_a_name_that_comes_alone_reaches_its_ship():
    told = {"type": 5, "mmsi": 219000002, "shipname": "MEWA", "shiptype": 6}
    traffic = fed([(START, json.dumps(told)), *((row["time"], json.dumps(decoded(row))) for row in ROWS)])
    assert traffic.ships().select("name", "ship_type").row(0) == ("MEWA", "Service")


def test_a_feed_learns_the_unit_of_its_speeds():
    rows = sail([12] * 20).with_columns(pl.col("sog") * 1852 / 3600).to_dicts()
    traffic = fed((row["time"], json.dumps(decoded(row))) for row in rows)
    assert traffic.reports["sog"][-1] == pytest.approx(12)


JUNK = [
    b"HTTP/1.1 400 Bad Request!",
    b'{"error": "Api Key Is Not Valid"}',
    b'{"class": "TPV", "lat": 54.5, "lon": 18.5}',
    b'{"mmsi": 2610',
    b'{"lat": {"deep": [1, {"a": []}]}, "lon": [[], 1]}',
    b"{}",
    b'{"a":' * 2000 + b"1" + b"}" * 2000,
    random.Random(0).randbytes(200).replace(b"\n", b"$"),
]


def sound_and_junk(summary):
    reasons = (Reason.MALFORMED, Reason.CUT_OFF, Reason.BAD_CHECKSUM, Reason.INCOMPLETE, Reason.NO_SHIP)
    junk = sum(summary.dropped.get(reason, 0) for reason in reasons)
    return summary.rows_read - junk, junk


@pytest.mark.parametrize("junk", JUNK, ids=range(len(JUNK)))
@pytest.mark.parametrize(
    "line", [position, lambda row: json.dumps(decoded(row)), lambda row: json.dumps(catcher(row))]
)
def test_junk_is_counted_apart_and_costs_no_report(junk, line):
    reader, now_s = FeedReader(ImportOptions()), START.timestamp()
    alone = reader.read([(now_s, junk)]).summary
    assert sound_and_junk(alone) == (0, 1)
    among = reader.read([(now_s, b"\n".join([line(ROWS[0]).encode(), junk, line(ROWS[1]).encode()]))])
    assert (among.kept.height, *sound_and_junk(among.summary)) == (2, 2, 1)


def test_messages_without_a_position_are_a_live_signal():
    lines = [rmc(START), base_station(START), *sentences(type=5, mmsi=261000001)]
    summary = FeedReader(ImportOptions()).read([(START.timestamp(), "\n".join(lines).encode())]).summary
    assert sound_and_junk(summary) == (3, 0)


def rmc(time):
    return "$" + checked(f"GPRMC,{time:%H%M%S},A,5431.1,N,01833.2,E,0.1,10.0,{time:%d%m%y},,,A")


def zda(time):
    return "$" + checked(f"GPZDA,{time:%H%M%S}.00,{time:%d,%m,%Y},00,00")


NO_FIX = datetime(1980, 1, 6, tzinfo=UTC)
STAMPS = [
    lambda row, time: f"{rmc(time)}\n{position(row)}",
    lambda row, time: f"{zda(time)}\n{position(row)}",
    lambda row, time: f"{time:%F %T} {position(row)}",
    lambda row, time: json.dumps(catcher(row, rxtime=f"{time:%Y%m%d%H%M%S}")),
    lambda row, time: json.dumps(decoded(row) | {"time": time.isoformat()}),
]


@pytest.mark.parametrize("stamped", STAMPS)
@pytest.mark.parametrize("behind", [ROLLOVER, START - NO_FIX], ids=["1,024 weeks", "no fix"])
def test_a_wrong_gps_clock_does_not_date_a_feed(stamped, behind):
    traffic = fed((row["time"], stamped(row, row["time"] - behind)) for row in ROWS)
    assert sorted(times(traffic)) == REPORTS["time"].to_list()


def test_a_newer_gps_without_a_fix_does_not_date_a_feed():
    assert times(fed([(START, f"{zda(NO_FIX + 2 * ROLLOVER)}\n{position(ROWS[0])}")])) == [START]


def test_a_recording_keeps_its_own_times_in_a_feed():
    then = START - timedelta(days=4000)
    assert times(fed([(START, tagged(f"c:{then.timestamp():.0f}", position(ROWS[0])))])) == [then]


@pytest.mark.parametrize(("station_behind", "years"), [(None, 2025), (timedelta(0), 2025), (ROLLOVER, 2005)])
def test_a_file_with_early_gps_dates_is_mended_unless_a_base_station_agrees(tmp_path, station_behind, years):
    lines = [] if station_behind is None else [base_station(START - station_behind)]
    traffic = loaded(tmp_path, lines + [STAMPS[0](row, row["time"] - ROLLOVER) for row in ROWS])
    assert {time.year for time in times(traffic)} == {years}
    assert any("1,024 weeks" in note for note in traffic.summary.notes) == (years == 2025)


def test_a_file_has_no_times_before_its_gps_has_a_fix(tmp_path):
    lines = [STAMPS[1](row, NO_FIX if at < 2 else row["time"]) for at, row in enumerate(ROWS)]
    traffic = loaded(tmp_path, lines)
    assert (min(times(traffic)), traffic.summary.dropped["no valid time"]) == (ROWS[2]["time"], 2)
    assert any("without a fix" in note for note in traffic.summary.notes)

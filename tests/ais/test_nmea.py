"""The NMEA decoder, with pyais as the oracle, on files and on a live feed."""

import json
import random
from datetime import timedelta
from functools import reduce
from operator import xor

import polars as pl
import pyais
import pytest
from simulated import START, sail
from voyages import plain

from trajad_core.ais.feed import FeedReader
from trajad_core.ais.formats.nmea import Decoder
from trajad_core.ais.formats.nmea.sentences import split_lines
from trajad_core.ais.formats.table import FAULT
from trajad_core.ais.loading import Rows, assemble, joined, load
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary

NOW_S = int(START.timestamp())
REPORTS = sail([12] * 30, step_s=7)
LETTERS = [chr(code) for code in (*range(48, 88), *range(96, 120))]


def checked(body):
    return f"{body}*{reduce(xor, body.encode()):02X}"


def sentences(**fields):
    return pyais.encode_dict(fields, talker_id="AI", sentence_type="VDM", seq_id=3)


def position(row):
    fields = {"speed": row["sog"], "course": row["cog"], "second": row["time"].second}
    return sentences(type=1, mmsi=row["mmsi"], lat=row["lat"], lon=row["lon"], **fields)[0]


def tagged(tags, sentence):
    return f"\\{checked(tags)}\\{sentence}"


def base_station(time, mmsi=2610001):
    parts = {name: getattr(time, name) for name in ("year", "month", "day", "hour", "minute", "second")}
    return sentences(type=4, mmsi=mmsi, lat=54.5, lon=18.5, **parts)[0]


def loaded(tmp_path, lines, name="log.txt"):
    (tmp_path / name).write_text("\n".join(lines))
    return load(tmp_path / name)


def times(traffic):
    return traffic.reports["time"].to_list()


def decode(lines):
    return Decoder().decode(split_lines("\n".join(lines).encode("latin-1")), last=True)


def test_any_position_report_is_decoded_as_pyais_decodes_it():
    rng = random.Random(0)
    kinds = rng.choices([1, 2, 3, 18, 19, 27], k=3000)
    payloads = [
        LETTERS[kind] + "".join(rng.choices(LETTERS, k={19: 51, 27: 15}.get(kind, 27))) for kind in kinds
    ]
    lines = ["!" + checked(f"AIVDM,1,1,,B,{payload},0") for payload in payloads]
    names = {
        "mmsi": "mmsi",
        "lat": "lat",
        "lon": "lon",
        "sog": "speed",
        "cog": "course",
        "heading": "heading",
    }
    for line, row in zip(lines, decode(lines).iter_rows(named=True), strict=True):
        theirs = pyais.decode(line).asdict(enum_as_int=True)
        assert row[FAULT] is None
        assert {name: row[name] for name in names} == {name: theirs.get(names[name]) for name in names}
        name = theirs.get("shipname")
        assert (row["status"], row["name"]) == (theirs.get("status"), name and name.partition("@")[0])


def test_a_damaged_line_is_counted_and_never_read_as_another_report():
    rng, sound = random.Random(1), tagged(f"c:{NOW_S}", position(REPORTS.row(0, named=True)))
    cut = [sound[:at] for at in range(20, len(sound))]
    spots = [rng.randrange(len(sound)) for _ in range(1000)]
    changed = [sound[:at] + rng.choice(",*!$\\0V\xff\0") + sound[at + 1 :] for at in spots]
    rows = decode(cut + changed)
    assert rows.height >= len(cut + changed)
    assert rows[FAULT].head(len(cut)).null_count() == 0
    read = rows.filter(pl.col(FAULT).is_null())
    assert (
        read.select("mmsi", "lat", "lon").unique().rows()
        == decode([sound]).select("mmsi", "lat", "lon").rows()
    )
    assert read["time"].drop_nulls().unique().to_list() == [NOW_S]
    for line in ("", "!", "!AIVDM,", "\\", "*", "$GPRMC", *cut[::9]):  # also at the very end of a block
        assert decode([line])["lat"].count() == 0


@pytest.mark.parametrize(
    "signal",
    [
        lambda time: "$" + checked(f"GPRMC,{time:%H%M%S}.00,A,5431.1,N,01833.2,E,0.1,10.0,{time:%d%m%y},,,A"),
        lambda time: "$" + checked(f"GNZDA,{time:%H%M%S}.00,{time:%d,%m,%Y},00,00"),
        lambda time: base_station(time - timedelta(seconds=time.second % 10)),
        lambda time: "\n".join(
            [
                base_station(time - timedelta(hours=1), 2610009),
                base_station(time),
                base_station(time, 2610002),
            ]
        ),
    ],
    ids=["RMC", "ZDA", "base station", "one station of three is wrong"],
)
def test_the_clock_may_be_in_other_sentences(signal, tmp_path):
    lines = [line for row in REPORTS.iter_rows(named=True) for line in (signal(row["time"]), position(row))]
    assert times(loaded(tmp_path, lines)) == REPORTS["time"].to_list()


def test_a_clock_that_has_stopped_is_not_believed():
    rows = decode([base_station(START), *map(position, REPORTS.iter_rows(named=True))])
    assert rows["time"][1:].to_list() == [NOW_S + 7 * at for at in range(9)] + [None] * 21


def test_stamps_may_begin_late(tmp_path):
    reports = list(REPORTS.iter_rows(named=True))
    stamped = [tagged(f"c:{row['time'].timestamp():.0f}", position(row)) for row in reports]
    traffic = loaded(tmp_path, [position(reports[0])] * 3000 + stamped * 100)
    assert times(traffic) == REPORTS["time"].to_list()
    assert traffic.summary.dropped["no valid time"] == 3000


@pytest.mark.parametrize(
    ("tags", "destinations"),
    [
        (lambda ship, part: f"g:{part}-2-{ship}", ["GDANSK NORTH PORT", "ROTTERDAM EUROPOORT"]),
        (lambda ship, part: f"s:mast{ship}", ["GDANSK NORTH PORT", "ROTTERDAM EUROPOORT"]),
        (lambda ship, part: "n:1", []),
    ],
)
def test_the_parts_of_two_messages_are_never_spliced(tags, destinations):
    told = {1: "GDANSK NORTH PORT", 2: "ROTTERDAM EUROPOORT"}
    parts = {ship: sentences(type=5, mmsi=261000000 + ship, destination=told[ship]) for ship in told}
    rows = decode(tagged(tags(ship, part), parts[ship][part - 1]) for part in (1, 2) for ship in told)
    assert rows.height == 2
    assert rows.sort("mmsi")["destination"].drop_nulls().to_list() == destinations


def test_a_ship_keeps_the_name_and_imo_that_it_had_at_each_time(tmp_path):
    lines = [
        tagged(f"c:{row['time'].timestamp():.0f}", position(row)) for row in REPORTS.iter_rows(named=True)
    ]
    for after_s, name, imo in ((20, "MEWA", 9000001), (140, "ORZEL", 9000002)):
        told = sentences(type=5, mmsi=261000001, shipname=name, imo=imo, to_port=9, to_starboard=7)
        lines += [tagged(f"c:{NOW_S + after_s}", told[0]), told[1]]
    reports = loaded(tmp_path, lines).reports
    assert reports.select("name", "imo", "width").rows() == (
        [("MEWA", "9000001", 16)] * 20 + [("ORZEL", "9000002", 16)] * 10
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda records: [json.dumps(each) for each in records],
        lambda records: [json.dumps({"protocol": "jsonaiscatcher", "msgs": records}, indent=1)],
    ],
)
def test_sentences_inside_json(write, tmp_path):
    records = [
        {"rxtime": f"{row['time']:%Y%m%d%H%M%S}", "nmea": [position(row)], "mmsi": row["mmsi"], "type": 1}
        for row in REPORTS.iter_rows(named=True)
    ]
    records.append(records[0] | {"nmea": sentences(type=5, mmsi=261000001, shipname="MEWA")})
    traffic = loaded(tmp_path, write(records))
    assert times(traffic) == REPORTS["time"].to_list()
    assert traffic.ships()["name"].to_list() == ["MEWA"]


def test_a_feed_cut_anywhere_gives_what_its_file_gives(tmp_path):
    lines = ["junk", *sentences(type=5, mmsi=261000001, shipname="MEWA")]
    lines[1] = tagged(f"c:{NOW_S}", lines[1])
    for row in REPORTS.head(8).iter_rows(named=True):
        lines += ["$" + checked(f"PGHP,1,{row['time']:%Y,%m,%d,%H,%M,%S},0,219,,2190067,1,62"), position(row)]
    reader, summary = FeedReader(ImportOptions()), Summary()
    parts = [reader.read([(NOW_S + 10**6, f"{line}\r\n".encode())]) for line in lines] + [reader.read([])]
    for each in parts:
        summary.add(each.summary)
    fed = assemble(Rows(joined([p.kept for p in parts]), joined([p.particulars for p in parts]), summary))
    filed = loaded(tmp_path, lines)
    assert (plain(fed), fed.summary.dropped) == (plain(filed), filed.summary.dropped)
    assert fed.summary.dropped == {"malformed row": 1, "not a position report": 1}


def test_a_feed_gives_the_time_of_arrival_and_forgets_what_never_ends():
    reader, report = FeedReader(ImportOptions()), position(REPORTS.row(0, named=True))
    wrong_clock = base_station(START - timedelta(days=9))
    rows = reader.read([(NOW_S + 0.5, f"{wrong_clock}\n{report}\n".encode()), (NOW_S + 3, report.encode())])
    assert rows.kept["time"].to_list() == [START, START + timedelta(seconds=3)]
    begun = sentences(type=5, mmsi=261000001)[0]
    rows = reader.read([(NOW_S + 4, f"{begun}\n".encode() * 100 + b"junk\n" * 1000)])
    assert rows.summary.dropped == {"message with a part missing": 100, "malformed row": 1000}


@pytest.mark.parametrize("layout", ["{head},{payload},0,0", "{head},{payload},,7,X", "{head},,{payload},0"])
def test_a_sentence_may_have_further_fields(layout):
    plain_lines = [position(REPORTS.row(0, named=True)), position(REPORTS.row(1, named=True))]
    parts = (line[1:].rsplit(",", 2) for line in plain_lines)
    lines = ["!" + checked(layout.format(head=head, payload=payload)) for head, payload, _ in parts]
    assert decode(lines).equals(decode(plain_lines))
    assert decode(lines)["lat"].count() == 2


def with_bits(lines, first, number):
    """These sentences with eight bits replaced. pyais would not encode a code that it does not know."""
    bits = "".join(f"{LETTERS.index(letter):06b}" for line in lines for letter in line.split(",")[5])
    bits = f"{bits[:first]}{number:08b}{bits[first + 8 :]}"
    payload = "".join(LETTERS[int(bits[at : at + 6], 2)] for at in range(0, len(bits), 6))
    return "!" + checked(f"AIVDM,1,1,,A,{payload},0")


@pytest.mark.parametrize(
    ("message", "first_bit"), [({"type": 5}, 232), ({"type": 19}, 263), ({"type": 24, "partno": 1}, 40)]
)
@pytest.mark.parametrize(("code", "ship_type"), [(6, "Service"), (38, "Fishing"), (60, "Passenger")])
def test_newer_ship_types(tmp_path, message, first_bit, code, ship_type):
    lines = [with_bits(sentences(mmsi=261000001, **message), first_bit, code)]
    lines += map(position, REPORTS.iter_rows(named=True))
    assert loaded(tmp_path, lines).ships()["ship_type"].item() == ship_type


def test_text_ends_at_its_first_padding():
    row = decode(sentences(type=5, mmsi=261000001, shipname="MEWA@X7", destination="@JUNK")).row(
        0, named=True
    )
    assert (row["name"], row["destination"]) == ("MEWA", "")

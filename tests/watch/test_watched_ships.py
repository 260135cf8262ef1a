"""A ship is its IMO number: on the watch list, in its history, and in its cases."""

import polars as pl
import pytest
import shapely
from strait import Running, Sender, at, nmea, passage, soon

from trajad_core.ais.loading import load
from trajad_core.cases.review.evidence import evidence_of
from trajad_core.services import growing, watched_ships
from trajad_core.services.findings import ledger_of
from trajad_core.services.history import last_port_call, mmsis_numbered, search_ships, ship_history
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reviewing import review_of, standing_cases
from trajad_core.services.watch.alerts import alert_of
from trajad_core.services.watch.watching import Watch
from trajad_core.services.watched_ships import ListRead, read_list
from trajad_core.services.zones import use_zones
from trajad_core.waters.zones import Zone

OLD, NEW, DAY = 636_000_001, 613_000_002, 1440
SANCTIONS = 'name,imo,mmsi,flag\nSHIP 1,,,Cuba\n"DARK, II",9074729,,Iran\nNEVER,9187629,,Iran\n'


def tanker(mmsi, minute, imo=9074729, **where):
    return passage([12.0] * 60, mmsi, minute, **where).with_columns(imo=pl.lit(imo))


def alerts(dataset_id):
    return [alert_of(dataset_id, *each) for each in ledger_of(dataset_id).alerts_after(0)]


@pytest.fixture
def first_day():
    return workspace().add_dataset(
        load(pl.concat([tanker(OLD, 0), tanker(219_000_005, 30, 9990002)])), "Strait"
    )


@pytest.mark.parametrize(
    ("listed", "read"),
    [
        (
            SANCTIONS,
            ListRead({"IMO 9074729": "DARK, II, Iran", "IMO 9187629": "NEVER, Iran"}, ["SHIP 1, Cuba"]),
        ),
        (
            "Ships, 1 May\nVessel;IMO number;MMSI;Tonnage\nA;IMO9074729;219000001;9187629\nB;9074728;;1",
            ListRead({"IMO 9074729": "A, 9187629"}, ["B, 9074728, 1"], {"IMO 9074729": "219000001"}),
        ),
        (
            '1,"A MAN","individual","IRAN",' + "-0- ," * 7 + '"Passport 219000001."\n'
            '2,"DARK","vessel","IRAN",-0- ,-0- ,"Tanker",-0- ,-0- ,"Iran",-0- ,"Reg. IMO 9074729."\n\x1a',
            ListRead({"IMO 9074729": "DARK, Iran, IRAN"}, []),
        ),
        ("IMO\n9074729 9187629\n1234567", ListRead({"IMO 9074729": "", "IMO 9187629": ""}, ["1234567"])),
        ("imo: 9074729, call 9187629", ListRead({"IMO 9074729": "call 9187629"}, [])),
        ("219000001, call 9187629", ListRead({"219000001": "call 9187629"}, [])),
    ],
)
def test_a_list_is_read_as_it_is_published(first_day, listed, read):
    assert read_list(listed.encode("utf-8-sig")) == read


@pytest.mark.parametrize(("listed", "list_name"), [(SANCTIONS, "OFAC"), (str(OLD), "")])
def test_a_watched_ship_that_returns_under_a_new_mmsi_is_alerted(first_day, listed, list_name):
    watched_ships.watch(listed, list_name=list_name)
    assert standing_cases(first_day)["mmsi", "kinds"].rows() == [(str(OLD), ["arrival"])]
    growing.add(first_day, load(tanker(NEW, 3 * DAY)))
    (alert,) = alerts(first_day)
    assert (alert["change"], alert["mmsi"], alert["watch_list"]) == ("new", NEW, list_name or None)
    assert alert["title"] == f"New: SHIP 2 ({NEW})" + ", on OFAC" * bool(list_name)
    assert "A watched ship has arrived" in alert["text"]
    assert f"last given by SHIP 1 ({OLD})" in alert["text"]
    workspace().watch_list.remove(workspace().watch_list.all())
    assert (standing_cases(first_day).is_empty(), len(alerts(first_day))) == (True, 1)


def test_a_feed_alerts_an_arrival_at_once_and_only_once():
    watched_ships.watch("IMO 9074729", list_name="OFAC")
    reports, sender = tanker(NEW, 100), Sender()
    with Running(Watch("test", receiver=sender)) as running:
        sender.send(nmea(reports.filter(pl.col("time") < at(110))))
        soon(lambda: alerts(running.dataset_id))
        sender.send(nmea(reports.filter(pl.col("time") >= at(110))))
        sender.send(None)
        running.thread.join()
    assert [(each["change"], each["watch_list"]) for each in alerts(running.dataset_id)] == [("new", "OFAC")]


def test_a_later_edition_of_a_list_tells_which_ships_it_lacks():
    watched_ships.watch(SANCTIONS, list_name="OFAC")
    watched_ships.watch(SANCTIONS, list_name="EU")
    read = watched_ships.watch("name,imo\nDARK,9074729", list_name="OFAC")
    assert [(x.imo, x.list_name) for x in watched_ships.no_longer_on("OFAC", read)] == [("9187629", "OFAC")]
    assert watched_ships.badges(watched_ships.watched(None)["IMO 9074729"]) == ["★ OFAC", "★ EU"]


def test_one_ship_has_one_history_also_if_it_goes_back_to_an_mmsi(first_day):
    workspace().add_dataset(
        load(pl.concat([tanker(NEW, DAY), tanker(OLD, 2 * DAY), tanker(NEW, 3 * DAY)])), "Later"
    )
    for mmsi in (OLD, NEW):
        history = ship_history(str(mmsi))
        assert (history.mmsi, history.particulars["flag"]) == (str(NEW), "Cameroon")
        assert history.voyages["mmsi"].cast(int).to_list() == [OLD, NEW, OLD, NEW]
    for text in ("IMO 9074729", "imo9074729", f"MMSI {OLD}", "ship 1"):
        assert search_ships(text)["mmsi", "former_mmsis"].rows() == [(str(NEW), [str(OLD)])]
    assert mmsis_numbered("IMO 9074729") == mmsis_numbered(str(OLD)) == (str(NEW), str(OLD))


def test_a_stranger_with_the_same_imo_number_is_neither_joined_nor_watched(first_day):
    workspace().append(first_day, load(tanker(NEW, 10, lon=5.0)))
    history = ship_history(str(OLD))
    assert (history.mmsis, history.strangers) == ([str(OLD)], [str(NEW)])
    assert len(search_ships("IMO 9074729")) == 2
    watched_ships.watch(str(OLD))
    assert list(watched_ships.watched(first_day)) == [str(OLD)]


def test_a_case_shows_the_last_port_call_under_any_mmsi():
    gdynia = {"lat": 54.5335, "lon": 18.5480, "course": 90.0}
    leaves = passage([0.0] * 120 + [4.0] * 10 + [12.0] * 50, OLD, 0, **gdynia).with_columns(imo=9074729)
    back = tanker(NEW, DAY, lat=54.7, lon=19.2).with_columns(destination=pl.lit("RU PRI"))
    dataset_id = workspace().add_dataset(load(pl.concat([leaves, back], how="diagonal_relaxed")), "Gulf")
    watched_ships.watch("IMO 9074729")
    review = review_of(open_data(dataset_id))
    evidence = evidence_of(review, review.cases.filter("is_case", mmsi=str(NEW)).row(0, named=True))
    assert evidence.past.last_port_call.startswith("Gdynia, left 14 Mar 0")
    assert (evidence.past.other_identities, evidence.particulars["destination"]) == (
        [(str(OLD), "SHIP 1")],
        "RU PRI",
    )
    use_zones([Zone("Basin IV", shapely.box(18.5, 54.5, 18.6, 54.6), role="port")])
    history = ship_history(str(NEW))
    assert last_port_call(history, dataset_id, at(DAY)).port == "Basin IV"
    assert last_port_call(history, dataset_id, at(0)) is None

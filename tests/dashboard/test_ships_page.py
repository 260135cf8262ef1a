"""A ship's page, the watch list, and who was here."""

import io
import re
from datetime import UTC, datetime

import polars as pl
import pytest
import shapely
from browsing import save_download, shown
from hypothesis import given
from hypothesis import strategies as some
from judging import give
from map_pages import cells_of, sent_to, type_into
from playwright.sync_api import expect
from simulated import DAY_S, FIRST_DAY_S, moved, voyage

from trajad_core.ais.loading import load
from trajad_core.cases.review.verdicts import Subject
from trajad_core.errors import TrajadError
from trajad_core.services import watched_ships
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.who import position_of
from trajad_core.services.zones import use_zones
from trajad_core.waters.zone_files import read_zones
from trajad_core.words import position_text

ANNA, BO, CLEO = "219000001", "219000002", "219000003"


def sails(mmsi, name, north_nm, day=0):
    """10 nm east in 50 minutes from midnight, passing this far north of 54°30′N 019°00′E after 25."""
    reports = voyage([(-5, north_nm), (5, north_nm)], mmsi, day)
    return reports.drop("trajectory_id").with_columns(name=pl.lit(name))


@pytest.fixture
def data_id():
    unheard = pl.col("time").dt.minute().is_between(16, 34)
    reports = [sails(ANNA, "ANNA", 0.2), sails(BO, "BO", -0.7).filter(~unheard), sails(CLEO, "BOREAS", -3)]
    workspace().remember("visited", True)
    return workspace().add_dataset(load(pl.concat(reports)), "Monday")


def open_ships(app, **query):
    app.run().switch_page("pages/ships.py")
    app.query_params.update(query)
    return app.run()


def test_a_ship_is_found_by_a_former_name_and_its_log_spans_data_sets(app, data_id):
    give(workspace(), Subject.of(open_data(data_id).trajectories, 0), "normal", "pilot transfer")
    workspace().add_dataset(load(sails(ANNA, "NEW NAME", 1, day=6)), "Sunday")
    open_ships(app).text_input(key="ship_search").set_value("anna").run()
    assert app.subheader[0].value == "NEW NAME"
    assert re.search("Called ANNA until 15 Nov 2023.*in Monday.*Sunday", app.caption[-1].value, re.S)
    log = [(row["cells"][0], row["detail"]) for row in sent_to(app, "log_table")["rows"]]
    assert [what for what, _ in log] == ["Voyage", "Voyage", "Verdict"]
    assert log[0][1].startswith("10.0 nm in 50 min, from")
    assert "pilot transfer" in log[2][1]


def test_search_lists_the_exact_name_first_and_an_unknown_ship_can_be_watched(app, data_id):
    open_ships(app).text_input(key="ship_search").set_value("bo").run()
    assert cells_of(app, "ship_table", 0) == ["BO", "BOREAS"]
    open_ships(app, ship="123456789").button(key="watch_123456789").click().run()
    assert [ship.mmsi for ship in workspace().watch_list.all()] == ["123456789"]


@pytest.mark.parametrize(
    ("listed", "notes", "unread"),
    [
        ("111000111 222000222,333000333\n", dict.fromkeys(["111000111", "222000222", "333000333"], ""), []),
        ("111000111, call 555000555", {"111000111": "call 555000555"}, []),
        ('Name;MMSI\r\n"Żółć";111000111.0\r\n;\r\n'.encode("utf-16"), {"111000111": "Żółć"}, []),
        ("bo, near the cable\nnobody\n12345", {BO: "near the cable"}, ["nobody", "12345"]),
    ],
)
def test_a_list_is_read_as_people_write_it(data_id, listed, notes, unread):
    assert watched_ships.read_list(listed) == watched_ships.ListRead(notes, unread)


def test_a_watched_ship_is_news_when_it_appears_and_again_when_it_returns(app, data_id):
    watched_ships.watch("219000009")
    assert watched_ships.appearances().is_empty()
    for day in (1, 3):
        workspace().append(data_id, load(sails("219000009", "DORA", 0, day)))
        last = datetime.fromtimestamp(FIRST_DAY_S + day * DAY_S + 3000, UTC)
        assert watched_ships.appearances().rows() == [("219000009", "DORA", data_id, last)]
        assert "DORA" in open_ships(app).info[0].value
        assert cells_of(app, "ship_table", 0)[0] == "DORA"
        assert not app.button(key="cancel_appearances").click().run().info


def test_who_was_in_a_zone_across_the_date_line(app):
    crossing = [voyage([(-5, north), (5, north)], 100 + north, origin=(-30, 180)) for north in (0, 3)]
    workspace().add_dataset(load(pl.concat(crossing)), "Pacific")
    use_zones(read_zones(shapely.box(179.99, -30.01, 180.01, -29.99)))
    open_ships(app).segmented_control(key="ships_view").set_value("Who was here?").run()
    app.selectbox(key="who_zone").set_value("Zone 1").run()
    assert [cells_of(app, "who_table", column) for column in (0, 1)] == [["100"], ["inside"]]
    west, _, east, _ = sent_to(app, "spot_map")["look_at"]
    assert east - west < 0.2
    assert cells_of(app.number_input[0].set_value(2.5).run(), "who_table", 1) == [
        "inside",
        "2.4 nm",
    ]


@given(some.floats(-89, 89), some.floats(-179.9, 179.9))
def test_a_position_reads_back_as_it_is_written(lat, lon):
    assert position_of(position_text(lat, lon)) == pytest.approx((lat, lon), abs=0.051 / 60)
    assert position_of(f"{lat:.6f}, {lon:.6f}") == pytest.approx((lat, lon), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "position"),
    [
        (".5,54.", (0.5, 54)),
        ("1e-05 -3", (0.00001, -3)),
        ("54 31.2 n 18 40.5 w", (54.52, -18.675)),
        ("54°31'12\"S, 18°40'30\"E", (-54.52, 18.675)),
        ("5431.2N 01840.5E", (54.52, 18.675)),
        ("54°29′60.0″N 018°00′E", (54.5, 18)),
    ],
)
def test_a_position_is_read_as_programs_and_mariners_write_it(text, position):
    assert position_of(text) == pytest.approx(position)


@pytest.mark.parametrize(
    "text",
    [
        "Gdynia",
        "91, 0",
        "54°61′N 018°00′E",
        "54°31′75″N 018°00′E",
        "54,5 18,6",
        "54.5",
        "18°E 54°N",
        "54x3 18",
        "1.2.3 4",
    ],
)
def test_what_is_no_position_is_refused(text):
    with pytest.raises(TrajadError, match="is not a position"):
        position_of(text)


def test_click_a_spot_export_who_was_there_and_open_a_ship(server, page, data_id):
    page.goto(server.start().url + "/ships")
    expect(centre := page.locator(".map-position")).to_have_text(re.compile("Centre 54°28.6′N 019°00.0′E"))
    centre.locator("..").click()
    expect(position := page.get_by_role("textbox", name="Position")).to_have_value(
        re.compile(r"54°28\.[56]\d*′N 01(9°00\.0|8°59\.9)\d*′E")
    )
    shown(page.get_by_text("No ship came that near"))

    type_into(position, "54 30 N 19 E")
    type_into(page.get_by_role("spinbutton", name="Within"), "1")
    expect(rows := page.locator(".row")).to_have_text(
        [re.compile("ANNA370 m15 Nov 00:2512.0 kn"), re.compile("BO0.7 nm15 Nov 00:2512.0 knsilent.* 20 min")]
    )
    shown(page.get_by_role("button", name="Download")).click()
    _, content = save_download(page.get_by_role("button", name="who_was_here.csv"))
    assert pl.read_csv(io.BytesIO(content))["name", "silent"].rows() == [("ANNA", False), ("BO", True)]
    page.keyboard.press("Escape")

    type_into(page.get_by_label("To (UTC)"), "2023-11-15 00:10")
    expect(rows).to_have_count(0)
    page.reload()
    expect(page.get_by_label("To (UTC)")).to_have_value("2023-11-15 00:10")
    expect(position).to_have_value("54 30 N 19 E")
    expect(page.get_by_role("spinbutton", name="Within")).to_have_value("1")
    shown(page.get_by_role("button", name="All", exact=True)).click()
    shown(page.get_by_role("link", name="ANNA")).click()
    shown(page.get_by_role("heading", name="ANNA"))
    expect(page).to_have_url(re.compile(f"ships.*ship={ANNA}"))


def test_a_ship_that_was_only_thrown_into_a_zone_is_marked(app):
    is_thrown = pl.col("time").dt.minute().is_between(15, 35)
    reports = [moved(sails(ANNA, "ANNA", -12), is_thrown, 12), sails(BO, "BO", 0)]
    workspace().add_dataset(load(pl.concat(reports)), "Monday")
    use_zones(read_zones(shapely.box(18.99, 54.49, 19.01, 54.51)))
    open_ships(app).segmented_control(key="ships_view").set_value("Who was here?").run()
    app.selectbox(key="who_zone").set_value("Zone 1").run()
    rows = sent_to(app, "who_table")["rows"]
    assert {row["id"]: "bad position" in row["badges"] for row in rows} == {ANNA: True, BO: False}

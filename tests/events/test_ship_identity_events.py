"""A change of MMSI, and draughts across meetings and silences."""

import polars as pl
import pytest
from scenes import lane, log_of
from simulated import during, ship

from trajad_core.ais.loading import load
from trajad_core.ais.senders import is_imo
from trajad_core.cases.finding import join_cases
from trajad_core.engine import Waters, parts_of, search
from trajad_core.events.settings import EventSettings

IMO = 9074729  # 63 + 0 + 35 + 16 + 21 + 4 = 139


def giving(track, **particulars):
    return track.with_columns(**{name: pl.lit(value) for name, value in particulars.items()})


def listed(*tracks):
    traffic = load(pl.concat(tracks, how="diagonal_relaxed"))
    cases = join_cases(search(parts_of(traffic), Waters(EventSettings()), None).findings)
    return cases.filter(pl.col("set_aside").is_null())


def renamed(track, until_min, from_min, imo=IMO, **more):
    old = giving(track.filter(during(-1, until_min)), imo=imo, name="OLD", length=180)
    new = track.filter(during(from_min, 10_000))
    return old, giving(new, **{"mmsi": 613_000_002, "imo": imo, "name": "NEW", "length": 180} | more)


def test_only_a_sound_number_is_an_imo_number():
    numbers = ["9074729", "9074728", "1234567", "5555555", "0000000", "907472", "90747290", "IMO", None]
    assert pl.select(is_imo(pl.lit(pl.Series(numbers)))).to_series().to_list() == [True] + [False] * 8


@pytest.mark.parametrize(
    ("silent_min", "more"), [(3, {}), (3, {"length": 120}), (-5, {}), (300, {})], ids=str
)
def test_a_new_mmsi_in_mid_passage_is_a_case_of_both(silent_min, more):
    (case,) = listed(*renamed(ship(1, [(480, 12, 90)]), 60.1, 59.9 + silent_min, **more)).to_dicts()
    assert (case["kinds"], case["ships"]) == (["new_mmsi"], ["613000002", "219000001"])
    assert "in mid-passage: IMO 9074729 was last heard as OLD (219000001, Denmark)" in case["sentence"]
    assert "first as NEW (613000002, Cameroon)" in case["sentence"]


def test_a_new_mmsi_at_rest_or_after_days_away_is_only_logged():
    at_anchor = renamed(ship(1, [(300, 0, 0)]), 150, 160)
    back = giving(ship(2, [(60, 12, 270)], east=12, start=3 * 1440), imo=IMO)
    for tracks in (at_anchor, (giving(ship(1, [(60, 12, 90)]), imo=IMO), back)):
        events = log_of(*tracks).rated.filter(kind="new_mmsi")
        assert events["routine"].to_list() == ["reflagged between voyages"]


@pytest.mark.parametrize(
    "strangers",
    [
        renamed(ship(1, [(120, 12, 90)]), 60, 62, imo=1234567),
        renamed(ship(1, [(120, 12, 90)]), 60, 62, imo=IMO - 1),
        renamed(ship(1, [(120, 12, 90)]), 60, 62, mmsi=982_190_001),
        renamed(ship(1, [(120, 12, 90)]), 60, 62, mmsi=17),
        renamed(ship(1, [(300, 12, 90)]), 60, 200, length=90),
        [giving(ship(n, [(120, 12, 90)], north=n, start=30 * n), imo=IMO) for n in (1, 2)],
        [giving(ship(n, [(60, 12, 90)], north=40 * n, start=70 * n), imo=IMO) for n in (1, 2)],
    ],
    ids=["placeholder", "check digit", "its boat", "no MMSI", "shorter", "at once", "far apart"],
)
def test_strangers_with_one_number_are_not_one_ship(strangers):
    assert log_of(*strangers).table.filter(kind="new_mmsi").is_empty()


def with_draught(track, before_m, after_m, minute):
    return track.with_columns(draught=pl.when(during(-1, minute)).then(before_m).otherwise(after_m))


def test_a_silence_says_how_the_draught_changed_though_it_is_typed_in_late():
    dark = ship(1, [(60, 12, 90), (120, 0, 90), (120, 12, 90)]).filter(~during(50, 190))
    for after_m, says in ((8.5, True), (14.3, False)):
        (gap,) = log_of(with_draught(dark, 14.5, after_m, 230), *lane(12)).table.filter(kind="gap")[
            "sentence"
        ]
        assert gap.endswith("It gave draught 14.5 m before, 8.5 m after.") == ("draught" in gap) == says


def test_a_ship_that_is_silent_at_rest_is_a_case_only_if_it_has_moved_cargo():
    dark = ship(1, [(420, 0, 90)], east=15, north=1).filter(~during(120, 300))
    found = [listed(with_draught(dark, 14.5, after_m, 310), *lane(18)) for after_m in (8.5, 14.5)]
    assert ["gap" in cases["kinds"].explode() for cases in found] == [True, False]


@pytest.mark.parametrize("status", [1, 5])
@pytest.mark.parametrize(
    ("apart_nm", "after_m", "is_case"),
    [(0.03, 14.0, True), (0.03, 8.5, False), (0.03, 6.0, False), (0.25, 14.0, False)],
)
def test_in_an_anchorage_two_tankers_are_a_case_if_their_draughts_trade_places(
    apart_nm, after_m, is_case, status
):
    others = [
        giving(ship(10 + n, [(720, 0, 0)], east=0.5 * (n % 3), north=0.5 * (n // 3)), status=1)
        for n in range(1, 6)
    ]
    laden = with_draught(ship(1, [(720, 0, 0)]), 14.5, 8.5, 430)
    comes = ship(
        2,
        [(50, 6, 90), (10, 3, 90), (30, 1, 90), (330, 0, 0), (20, 1, 90), (100, 6, 90)],
        east=-6,
        north=apart_nm,
    )
    tankers = (
        giving(each, ship_type=80, length=240, status=status)
        for each in (laden, with_draught(comes, 8.5, after_m, 480))
    )
    cases = listed(*tankers, *others).filter(pl.col("kinds").list.contains("rendezvous"))
    assert cases["ships"].to_list() == [["219000001", "219000002"]] * is_case
    for sentence in cases["sentence"]:
        assert (
            "It gave draught 14.5 m before, 8.5 m after. The other gave draught 8.5 m before, 14.0 m"
            in sentence
        )

"""What ships say: their status, name and IMO number."""

import polars as pl
import pytest
from scenes import found, is_one, log_of
from simulated import during, ship

UNDER_WAY, NOT_UNDER_COMMAND, MOORED, AGROUND = 0, 2, 5, 6


def saying(track, column, usual, odd, first, last):
    return track.with_columns(
        pl.when(during(first, last)).then(pl.lit(odd)).otherwise(pl.lit(usual)).alias(column)
    )


@pytest.mark.parametrize(
    ("status", "words"), [(NOT_UNDER_COMMAND, "not under command"), (AGROUND, "aground")]
)
def test_in_trouble(status, words):
    track = saying(ship(1, [(60, 12, 90), (40, 0.5, 0), (60, 12, 90)]), "status", UNDER_WAY, status, 59.9, 99)
    event = log_of(track).rated.row(by_predicate=pl.col("kind") == "status", named=True)
    assert event["sentence"] == f"Reported being {words} for 38 min, while making 0.5 kn on average."
    assert event["routine"] is None


def test_aground_at_full_speed_is_a_status_left_unchanged():
    track = ship(1, [(120, 12, 90)]).with_columns(status=AGROUND)
    assert log_of(track).rated["routine"].to_list() == ["status left unchanged"]


def test_moored_at_15_kn():
    track = saying(ship(1, [(120, 15, 90)]), "status", UNDER_WAY, MOORED, 30, 90)
    is_one(found(track), "status", 1, 30, 90)
    assert "while making 15.0 kn" in log_of(track).table["sentence"].item()


def test_one_odd_message_and_a_faulty_speed_say_nothing():
    slip = saying(ship(1, [(120, 12, 90)]), "status", UNDER_WAY, AGROUND, 30, 31)
    lying = ship(2, [(120, 0, 90)], north=5).with_columns(status=MOORED, sog=15.0)
    assert found(slip, lying, kind="status") == []


@pytest.mark.parametrize(
    ("column", "old", "new", "words"),
    [("name", "NORD STAR", "OCEAN PEARL", "name"), ("imo", "9074729", "9176187", "IMO number")],
)
def test_new_identity(column, old, new, words):
    track = saying(ship(1, [(120, 12, 90)]), column, old, new, 60, 999)
    is_one(found(track), "identity", 1, 60.5, 60.5, within=0)
    assert log_of(track).table["sentence"].item() == f'Began to give the {words} "{new}" instead of "{old}".'


@pytest.mark.parametrize(
    ("other", "last"), [("Nord-Star of Skagen", 999), ("NORD STAR OF SK", 999), ("N?RD X#AR", 66)]
)
def test_another_spelling_a_cut_name_and_one_garbled_message_are_the_same_ship(other, last):
    assert found(saying(ship(1, [(120, 12, 90)]), "name", "NORD STAR OF SKAGEN", other, 60, last)) == []

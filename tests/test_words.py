from datetime import datetime

import pytest

from trajad_core.words import in_a_sentence, position_text, ship_label, time_span


@pytest.mark.parametrize(
    ("end", "until"),
    [
        (datetime(2016, 12, 13, 9, 5), "09:05"),
        (datetime(2016, 12, 14, 9, 5), "14 Dec 09:05"),
        (datetime(2017, 12, 14, 9, 5), "14 Dec 2017 09:05"),
    ],
)
def test_a_span_ends_with_as_much_of_the_date_as_has_changed(end, until):
    assert time_span(datetime(2016, 12, 13), end) == f"13 Dec 2016 00:00 to {until} UTC"


def test_a_span_within_one_minute_is_one_time():
    assert (
        time_span(datetime(2016, 12, 13, 9, 5), datetime(2016, 12, 13, 9, 5, 40)) == "13 Dec 2016 09:05 UTC"
    )


@pytest.mark.parametrize(
    ("position", "text"),
    [((54.52, 18.675), "54°31.2′N 018°40.5′E"), ((-0.99999, -179.5), "01°00.0′S 179°30.0′W")],
)
def test_a_position_reads_as_on_a_chart(position, text):
    assert position_text(*position) == text


def test_a_name_cannot_turn_round_the_mmsi_beside_it():
    assert ship_label("MEWA\u202e\u200f", "261000001") == "MEWA (261000001)"
    assert ship_label("\u05d0\u05d1", "428000001") == "\u05d0\u05d1\u200e (428000001)"


def test_a_label_keeps_its_abbreviations_in_a_sentence():
    labels = ["New MMSI", "GNSS interference", "Drift"]
    assert list(map(in_a_sentence, labels)) == ["new MMSI", "GNSS interference", "drift"]

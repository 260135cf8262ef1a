import numpy as np
import pytest

from trajad_core.towns import place_texts, towns


@pytest.mark.parametrize(
    ("lat", "lon", "ending"),
    [
        (54.519, 18.618, "3.0 nm east of Gdynia"),  # 0.086° of longitude at 54.5°N
        (54.40, 18.68, "north of Gdańsk"),  # and not its district Nowy Port, which is nearer
        (40.645, -74.10, "of Bayonne"),  # the Kill Van Kull
        (29.85, 32.55, "south of Suez"),
        (42.0, -87.4, "north-east of Chicago"),  # on a lake
        (10.0, -140.0, "(United States)"),  # in mid-ocean a name needs its country
        (1.33, -179.9, "east of Tarawa (Kiribati)"),  # across 180°
    ],
)
def test_a_position_is_told_from_a_place_that_a_mariner_knows(lat, lon, ending):
    assert place_texts(lat, lon)[0].endswith(ending)


def test_a_position_in_a_town_has_no_bearing():
    skagen = towns().filter(name="Skagen")
    assert place_texts(skagen["lat"], skagen["lon"]) == ["at Skagen"]


def test_every_position_gets_its_own_text():
    lat, lon = np.random.default_rng(0).uniform((-90, -180), (90, 180), (50, 2)).T
    assert place_texts(lat, lon) == [place_texts(*one)[0] for one in zip(lat, lon, strict=True)]
    assert place_texts([], []) == []

import polars as pl
from archives import both_ways, daily, lane


def test_parts_name_the_ships_that_one_load_does(tmp_path):
    ships = lane(4)
    time, lat, lon = ships[1].select("time", "lat", "lon").row(100)
    folder = daily(pl.concat(ships), tmp_path / "days")
    where = ("--point", f"{lat},{lon}", "--within-nm", 1)
    assert both_ways("who", folder, *where, part_rows=200)[0]["ships"] == 4
    _, output = both_ways("who", folder, *where, "--start", time, "--end", time, part_rows=200)
    assert pl.read_csv(output).select("mmsi", "closest_nm", "silent").rows() == [(219_000_101, 0, False)]

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
from simulated import ship


def test_a_rule_is_one_file_and_one_line_in_a_list(tmp_path):
    legs = [(60, 12, 90), (30, 25, 90), (60, 12, 90)]
    types = ("Cargo", "Pilot", None)
    tracks = [
        ship(n, legs, north=n).with_columns(ship_type=pl.lit(its, pl.String)) for n, its in enumerate(types)
    ]
    pl.concat(tracks).write_csv(tmp_path / "in.csv")
    command = [
        sys.executable,
        Path(__file__).with_name("speeding.py"),
        "cases",
        "in.csv",
        "--output",
        "out.csv",
    ]
    options = ["--set", "speed_limit_kn=20", "--part-rows", "300", "--set-aside", "--json"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    cases = pl.read_csv(tmp_path / "out.csv")
    assert cases.select("mmsi", "kinds", "set_aside").rows() == [
        (219000000, "speeding", None),
        (219000001, "speeding", "harbour and patrol craft"),
    ]
    assert cases["sentence"][0].startswith("Sped at 05:00, 56°00.0′N ")
    assert ", for 30 min at 25 kn. Such ships do as much on about 1 in " in cases["sentence"][0]
    limited = json.loads(done.stdout)["rules_limited"]
    assert limited["speeding"] == "Not applied to 1 of 3 ships. The limit depends on the type."

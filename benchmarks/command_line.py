"""Each command as a whole process on a CSV file, beside a bare Polars read, sort and write of it."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import traffic
from benchmarks.measuring import SIZES, Cost, print_table, python, trajad

FLOOR = (
    "import sys, polars as pl; pl.scan_csv(sys.argv[1]).select("
    "'mmsi', pl.col('time').str.to_datetime('%Y-%m-%dT%H:%M:%S'), 'lat', 'lon', 'sog', 'cog'"
    ").sort('mmsi', 'time').collect().write_parquet(sys.argv[2])"
)
FRONT_DOOR = "import sys, trajad_core as trajad; trajad.find_cases(sys.argv[1])"


def costs(size: int, folder: Path) -> dict[str, Cost]:
    os.environ["TRAJAD_HOME"] = str(folder / "workspace")
    (folder / "inbox").mkdir(exist_ok=True)
    source = traffic.write(size, folder / "inbox" / "ais.csv")
    output, model, point = folder / "out.parquet", folder / "m.trajad", "{},{}".format(*traffic.CENTRE)
    return {
        "Polars floor": python("-c", FLOOR, source, output),
        "`trajad import`": trajad("import", source, "--output", output),
        "`trajad cases`, fitting included": trajad("cases", source, "--output", output),
        "`find_cases` on a path, from Python": python("-c", FRONT_DOOR, source),
        "`trajad who`": trajad("who", source, "--point", point, "--within-nm", 1, "--output", output),
        "`trajad watch --once`": trajad("watch", source.parent, "--name", size, "--once"),
        "`trajad fit`": trajad("fit", source, "--output", model),
        "`trajad score`": trajad("score", source, "--model", model, "--output", output),
        "`trajad events`": trajad("events", source, "--output", output),
        "`trajad study`": trajad("study", source, "--output", folder / f"study-{size}"),
    }


def main(sizes: Sequence[int] = SIZES) -> None:
    with tempfile.TemporaryDirectory() as folder:
        by_size = [costs(size, Path(folder)) for size in sizes]
    floor_s = by_size[-1]["Polars floor"].seconds
    rows = [
        [work, *(each[work] for each in by_size), f"{cost.seconds / floor_s:.1f}×"]
        for work, cost in by_size[-1].items()
    ]
    rows.append(
        ["`trajad --help`", f"{min(trajad('--help').seconds for _ in range(3)):.2f} s", *[""] * len(sizes)]
    )
    print_table(["Command", *(f"{size:,}" for size in sizes), "Against the floor"], rows)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)

"""`trajad import` of CSV, NMEA and GeoJSON, each beside the least that reading the same file costs.

    python -m benchmarks.importing [csv] [nmea] [geojson] [--share 0.1] [--csv FILE.csv]

All files are simulated. The Danish-layout CSV has 10 million rows and is as untidy as a real day: a quarter
are repeats, the ship's particulars are blank in half, and one fix in 2,000 is wild. The NMEA log has two
million sentences with tag blocks, a tenth of them parts of static messages. The GeoJSON has a million points.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyais

from benchmarks import traffic
from benchmarks.measuring import print_table, python, trajad
from trajad_core.ais.loading import load
from trajad_core.tables import write_table

PYAIS = "import sys, pyais\nfor sentence in pyais.FileReaderStream(sys.argv[1]): sentence.decode()"
FLOOR = (
    "import sys, polars as pl; pl.scan_csv(sys.argv[1]).select("
    "'MMSI', pl.col('# Timestamp').str.to_datetime('%d/%m/%Y %H:%M:%S'), "
    "'Latitude', 'Longitude', 'SOG', 'COG'"
    ").sort('MMSI', '# Timestamp').collect().write_parquet(sys.argv[2])"
)


def write_untidy(path: Path, trajectories: int = 37_500) -> Path:
    rng, reports = np.random.default_rng(0), traffic.reports(trajectories)
    reports = reports[np.repeat(np.arange(reports.height), 1 + (rng.random(reports.height) < 1 / 3))]
    reports = reports.with_columns(chance=pl.Series(rng.random(reports.height)))
    chance, mmsi = pl.col("chance"), pl.col("mmsi")

    def sometimes(value: pl.Expr, otherwise: str | None = None) -> pl.Expr:
        return pl.when(chance < 0.5).then(value).otherwise(pl.lit(otherwise))

    columns = {
        "# Timestamp": pl.col("time").dt.strftime("%d/%m/%Y %H:%M:%S"),
        "Type of mobile": pl.lit("Class A"),
        "MMSI": mmsi,
        "Latitude": (pl.col("lat") + (chance < 1 / 2000) * chance * 20_000).round(6),
        "Longitude": pl.col("lon"),
        "Navigational status": pl.lit("Under way using engine"),
        "SOG": pl.when(chance < 0.98).then("sog"),
        "COG": pl.col("cog"),
        "Heading": pl.col("cog").cast(pl.Int32),
        "IMO": sometimes((mmsi % 10**6 + 9 * 10**6).cast(pl.String), "Unknown"),
        "Name": sometimes(pl.format("SIM {}", mmsi % 10**6)),
        "Ship type": sometimes(pl.lit("Cargo"), "Undefined"),
        "Length": sometimes(pl.lit(160)),
        "Type of position fixing device": pl.lit("GPS"),
        "Draught": sometimes(pl.lit(8.5)),
        "Destination": sometimes(pl.lit("GDANSK, PL"), "Unknown"),
        "ETA": sometimes(pl.lit("15/03/2025 06:00:00")),
    }
    reports.lazy().select(**columns).sink_csv(path)
    return path


def write_nmea(path: Path, trajectories: int = 9000) -> Path:
    reports = traffic.reports(trajectories)
    mmsi, lat, lon, sog, cog = (reports[name].to_numpy() for name in ("mmsi", "lat", "lon", "sog", "cog"))
    # Message 1: each field's value and its number of bits.
    fields: list[tuple[Any, int]] = [
        (1, 6),
        (0, 2),
        (mmsi, 30),
        (0, 12),
        (sog * 10, 10),
        (0, 1),
        (lon * 600_000, 28),
    ]
    fields += [(lat * 600_000, 27), (cog * 10, 12), (cog, 9), (0, 31)]
    six = np.zeros((28, reports.height), np.uint8)
    bits = (
        (np.rint(value).astype(int), place) for value, count in fields for place in reversed(range(count))
    )
    for at, (value, place) in enumerate(bits):
        six[at // 6] |= ((value >> place & 1) << (5 - at % 6)).astype(np.uint8)
    payloads = pl.Series((six + 48 + 8 * (six > 39)).astype(np.uint8).T.copy().view("S28")[:, 0]).cast(
        pl.String
    )

    def checked(text: pl.Series) -> pl.Series:
        letters = text.to_numpy().astype("S").view(np.uint8).reshape(len(text), -1)
        endings = pl.Series([f"*{number:02X}" for number in range(256)])
        return text + endings.gather(np.bitwise_xor.reduce(letters, axis=1))

    def static(ship: int) -> str:
        told: dict[str, Any] = {
            "type": 5,
            "mmsi": ship,
            "shipname": f"SIM {ship}",
            "ship_type": 70,
            "destination": "GDANSK",
        }
        return "\n".join(pyais.encode_dict(told, sentence_type="VDM", seq_id=ship % 10))

    stamps = "\\" + checked("s:2573235,c:" + reports["time"].dt.epoch("s").cast(pl.String)) + "\\"
    statics = reports["mmsi"].replace_strict({ship: static(ship) for ship in reports["mmsi"].unique()})
    lines = stamps + "!" + checked("AIVDM,1,1,,A," + payloads + ",0")
    lines = lines.zip_with(pl.int_range(len(lines), eager=True) % 18 > 0, lines + "\n" + stamps + statics)
    lines.to_frame().write_csv(path, include_header=False, quote_style="never")
    return path


def write_geojson(path: Path, trajectories: int = 5000) -> Path:
    reports = traffic.reports(trajectories).with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    features = reports.select(
        type=pl.lit("Feature"), properties=pl.struct(pl.exclude("lat", "lon")), geometry=point
    )
    path.write_text(f'{{"type": "FeatureCollection", "features": {features.write_json()}}}')
    return path


def csv_rows(source: Path, folder: Path, name: str) -> Iterator[list[object]]:
    floor = python("-c", FLOOR, source, folder / "floor.parquet")
    yield [f"{name}: Polars reads, sorts and writes six columns", floor, ""]
    for ending in ("parquet", "csv"):
        cost = trajad("import", source, "--output", folder / f"out.{ending}")
        yield [f"{name}: `trajad import` to .{ending}", cost, f"{cost.seconds / floor.seconds:.1f}× the time"]
    cost = trajad("cases", source, "--output", folder / "cases.csv")
    yield [f"{name}: `trajad cases`, fitting included", cost, f"{cost.seconds / floor.seconds:.1f}× the time"]


def measured(kinds: list[str], share: float, own_csv: Path | None, folder: Path) -> Iterator[list[object]]:
    if own_csv:
        yield from csv_rows(own_csv, folder, own_csv.name)
    if "csv" in kinds:
        yield from csv_rows(write_untidy(folder / "day.csv", int(37_500 * share)), folder, "Untidy CSV")
    if "nmea" in kinds:
        source = write_nmea(folder / "day.nmea", int(9000 * share))
        yield ["NMEA: pyais decodes, and does nothing else", floor := python("-c", PYAIS, source), ""]
        cost = trajad("import", source, "--output", folder / "out.parquet")
        yield ["NMEA: `trajad import` to .parquet", cost, f"{floor.seconds / cost.seconds:.1f}× the speed"]
    if "geojson" in kinds:
        source, start_s = write_geojson(folder / "day.geojson", int(5000 * share)), time.process_time()
        rate = load(source).summary.rows_read / (time.process_time() - start_s)
        cost = trajad("import", source, "--output", folder / "out.parquet")
        yield ["GeoJSON: `trajad import` to .parquet", cost, f"reads {rate:,.0f} rows a CPU-second"]
        reports, start_s = load(source).as_table(), time.process_time()
        write_table(reports, folder / "out.geojson")
        yield [
            "GeoJSON: writing",
            "",
            f"{len(reports) / (time.process_time() - start_s):,.0f} rows a CPU-second",
        ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=["csv", "nmea", "geojson"])
    parser.add_argument("--share", type=float, default=1.0, help="of the full sizes")
    parser.add_argument("--csv", type=Path, help="a file of your own in the Danish layout")
    given = parser.parse_args(arguments or [])
    with tempfile.TemporaryDirectory() as folder:
        rows = measured(given.kinds, given.share, given.csv, Path(folder))
        print_table(["Work", "Time, peak memory", "Result"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])

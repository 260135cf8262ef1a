"""`trajad watch` on a simulated sea with 5,000 ships under way, which send 12 million reports a day.

python -m benchmarks.live [SHIPS] [DAYS]

A day with a collision and a grounding is added as a file. A feed then goes on from there, for three days.
In its first hour and in the last hour of its first day, it runs at its own pace, and the time from an
incident's deciding report to its alert is taken. The rest is poured in.
"""

import itertools
import os
import socket
import sys
import tempfile
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

from benchmarks.measuring import print_table, trajad
from trajad_core import geo
from trajad_core.ais.trajectories import as_times
from trajad_core.services import findings
from trajad_core.services.opened import workspace
from trajad_core.services.watch.health import health_of
from trajad_core.units import DAY_S, HOUR_S

START_S = 1_735_689_600  # 2025-01-01
CENTRE = (56.0, 3.0)  # open North Sea
EVERY_S, IN_A_LINE, LINE_NM = 36, 25, 150
COLLISION, GROUNDING, STOP = "collision", "grounding", "stop in a lane"
# How long after it begins each has shown itself: a stop takes eight minutes to be one.
DECIDED_S = {COLLISION: 30, GROUNDING: 90, STOP: 900}
RULE = {COLLISION: "close_encounter", GROUNDING: "sudden_stop", STOP: "stopped"}
PLANTED_MMSI = 219_000_000


class Sea:
    """Ships on parallel lines 0.3 nm apart. One that reaches the end makes way for another at the start."""

    def __init__(self, ships: int) -> None:
        self.ships, self.incidents = ships, list[tuple[str, int]]()

    def plant(self, kind: str, at_s: int) -> int:
        """Returns the MMSI of its ship."""
        self.incidents.append((kind, at_s))
        return PLANTED_MMSI + 2 * len(self.incidents)

    def is_alerted(self, mmsi: int, alerts: Path) -> bool:
        """For what was planted, and not for the odd way that its ship took there."""
        kind = RULE[self.incidents[(mmsi - PLANTED_MMSI) // 2 - 1][0]]
        return any(str(mmsi) in line and kind in line for line in alerts.read_text().splitlines())

    def reports(self, from_s: int, until_s: int) -> pl.DataFrame:
        step, slot = np.meshgrid(np.arange(from_s // EVERY_S, until_s // EVERY_S + 1), np.arange(self.ships))
        second, ship = (step * EVERY_S + slot % EVERY_S).ravel(), slot.ravel()
        line = ship // IN_A_LINE
        knots, way = 10.0 + line % 5, 1 - line % 2 * 2
        lap, nm = np.divmod(ship % IN_A_LINE * LINE_NM / IN_A_LINE + knots * second / HOUR_S, LINE_NM)
        mmsi = 200_000_000 + ship + lap.astype(int) * self.ships
        parts = [_table(mmsi, second, line * 0.3, way * (nm - LINE_NM / 2), knots, 90 - 90 * way)]
        for number, (kind, at_s) in enumerate(self.incidents, 1):
            since_s = np.arange(-2 * HOUR_S, HOUR_S // 2, 10)
            knots = np.interp(since_s, [0, 300 if kind == STOP else 15], [12, 0])
            nm = np.cumsum(knots) * 10 / HOUR_S
            nm -= nm[since_s == 0]
            mmsi, east_nm, north_nm = (
                PLANTED_MMSI + 2 * number,
                0.15 if kind == STOP else -30,
                15 * number - 60,
            )
            parts.append(_table(mmsi, at_s + since_s, east_nm, north_nm + nm, knots, 0))
            if kind == COLLISION:
                parts.append(_table(mmsi + 1, at_s + since_s, east_nm + nm, north_nm, knots, 90))
        return pl.concat(parts).filter(pl.col("second").is_between(from_s, until_s, "left")).sort("second")


def _table(*columns: Any) -> pl.DataFrame:
    mmsi, second, east_nm, north_nm, knots, course = (
        each.astype(float) for each in np.broadcast_arrays(*columns)
    )
    lat, lon = geo.moved(np.full(len(mmsi), CENTRE[0]), np.full(len(mmsi), CENTRE[1]), east_nm - 30, north_nm)
    table = {"mmsi": mmsi, "second": second, "lat": lat, "lon": lon, "sog": knots.round(1), "cog": course}
    return pl.DataFrame(table).cast({"mmsi": pl.Int64, "second": pl.Int64})


def sentences(reports: pl.DataFrame) -> bytes:
    """As message 1 with a tag block. pyais would take longer to encode them than trajad to read them."""
    mmsi, second, lat, lon, knots, course = (column.to_numpy() for column in reports)
    fields: list[tuple[Any, int]] = [(1, 6), (0, 2), (mmsi, 30), (0, 12), (np.rint(knots * 10), 10), (0, 1)]
    fields += [(lon * 600_000, 28), (lat * 600_000, 27), (course * 10, 12), (511, 9), (0, 31)]
    digits, bit = np.zeros((len(mmsi), 28), np.uint8), 0
    for value, width in fields:
        value, bit = np.asarray(value).astype(np.int64) & ((1 << width) - 1), bit + width
        for digit in range((bit - width) // 6, (bit + 5) // 6):
            shift = bit - 6 * (digit + 1)
            digits[:, digit] |= ((value >> shift if shift >= 0 else value << -shift) & 63).astype(np.uint8)
    stamp = ((START_S + second)[:, None] // 10 ** np.arange(9, -1, -1) % 10 + 48).astype(np.uint8)

    def side_by_side(*parts: bytes | np.ndarray) -> np.ndarray:
        arrays = (np.frombuffer(each, np.uint8) if isinstance(each, bytes) else each for each in parts)
        return np.hstack([np.broadcast_to(each, (len(mmsi), each.shape[-1])) for each in arrays])

    def checked(*parts: bytes | np.ndarray) -> np.ndarray:
        total = np.bitwise_xor.reduce(text := side_by_side(*parts), axis=1)
        hexadecimal = np.frombuffer(b"0123456789ABCDEF", np.uint8)[np.column_stack([total >> 4, total & 15])]
        return side_by_side(text, b"*", hexadecimal)

    payload = (digits + 48 + 8 * (digits > 39)).astype(np.uint8)
    message = checked(b"AIVDM,1,1,,A,", payload, b",0")
    return side_by_side(b"\\", checked(b"c:", stamp), b"\\!", message, b"\r\n").tobytes()


class Feed:
    def __init__(self, sea: Sea, connection: socket.socket, alerts: Path) -> None:
        self.sea, self.connection, self.alerts, self.now_s = sea, connection, alerts, DAY_S

    def pour(self, until_s: int) -> None:
        """Returns when the watch has taken all of it in."""
        self.send(until_s)
        dataset_id = workspace().datasets()[0].id
        while not ((health := health_of(dataset_id)) and (health.clock_s or 0) > START_S + until_s - EVERY_S):
            time.sleep(0.2)

    def wait_until_judged(self, day_s: int) -> None:
        """So that each day of the feed holds all of a day's work."""
        day = datetime.fromtimestamp(START_S + day_s, UTC).date().isoformat()
        ledger = findings.ledger_of(workspace().datasets()[0].id)
        while day not in ledger.note(findings.SEARCHED):
            time.sleep(1)

    def send(self, until_s: int) -> None:
        for from_s, to_s in itertools.pairwise([*range(self.now_s, until_s, 900), until_s]):
            self.connection.sendall(sentences(self.sea.reports(from_s, to_s)))
        self.now_s = until_s

    def run(self, most_s: int, until_alerted: int | None = None) -> float:
        """At the feed's own pace. Returns the seconds that it took."""
        began_s = time.monotonic()
        while time.monotonic() - began_s < most_s and not (until_alerted and self.has(until_alerted)):
            self.send(self.now_s + 1)
            time.sleep(1 - (time.monotonic() - began_s) % 1)
        return time.monotonic() - began_s

    def has(self, mmsi: int) -> bool:
        return self.sea.is_alerted(mmsi, self.alerts)

    def delays(self, hour_s: int) -> list[str]:
        begins_s = {kind: hour_s + 1000 * (1 + number) for number, kind in enumerate(DECIDED_S)}
        ships = {kind: self.sea.plant(kind, at_s) for kind, at_s in begins_s.items()}
        self.pour(hour_s + 600)
        self.run(90)  # for the watch to work off what was poured in
        delays = []
        for kind, at_s in begins_s.items():
            self.send(at_s - 40)
            self.run(20)
            assert not self.has(ships[kind])
            self.send(at_s + DECIDED_S[kind])
            seconds = self.run(180, ships[kind])
            delays.append(f"{seconds:.0f} s" if self.has(ships[kind]) else "never")
        return delays


def main(ships: int = 5000, days: int = 3) -> None:
    sea = Sea(ships)
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as server:
        os.environ["TRAJAD_HOME"], alerts = str(Path(folder, "home")), Path(folder, "alerts.jsonl")
        planted = [sea.plant(COLLISION, 9 * HOUR_S), sea.plant(GROUNDING, 15 * HOUR_S)]
        (inbox := Path(folder, "inbox")).mkdir()
        day = sea.reports(0, DAY_S)
        day.with_columns(time=as_times(START_S + day["second"].to_numpy())).drop("second").write_parquet(
            inbox / "day.parquet"
        )
        watching = ("--name", "sea", "--alerts", str(alerts))
        cost, found = (
            trajad("watch", inbox, "--once", *watching),
            sum(sea.is_alerted(each, alerts) for each in planted),
        )
        print_table(
            ["A day as a file", "Cost", "Incidents alerted"],
            [[f"{len(day):,} reports", cost, f"{found} of 2"]],
        )
        del day

        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        watch = psutil.Popen([sys.executable, "-m", "trajad_core.cli", "watch", address, *watching])
        peaks_gb, ending = [0.0] * days, threading.Event()
        try:
            with server.accept()[0] as connection:
                feed = Feed(sea, connection, alerts)

                def note_memory() -> None:
                    while not ending.wait(0.2):
                        at = min(feed.now_s // DAY_S - 1, days - 1)
                        peaks_gb[at] = max(peaks_gb[at], watch.memory_info().rss / 1e9)

                threading.Thread(target=note_memory, daemon=True).start()
                hours = {"First": DAY_S, "Last": 2 * DAY_S - HOUR_S - 600}
                print_table(
                    ["Hour of the day", *DECIDED_S],
                    ([name, *feed.delays(at_s)] for name, at_s in hours.items()),
                )
                for until_s in range(2 * DAY_S, (1 + days) * DAY_S, HOUR_S):
                    feed.pour(until_s)
                    if until_s % DAY_S == DAY_S // 2:
                        feed.wait_until_judged(until_s - DAY_S)
        finally:
            ending.set()
            watch.kill()
        print_table(
            ["Day of the feed", "Peak memory"], [[at, f"{gb:.1f} GB"] for at, gb in enumerate(peaks_gb, 1)]
        )
        sent = pl.read_ndjson(alerts).group_by("change", "kinds", maintain_order=True).len()
        print_table(["Alert", "Kinds", f"Sent, for {len(sea.incidents)} incidents"], sent.rows())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

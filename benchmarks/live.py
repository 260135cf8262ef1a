"""`trajad watch` on a simulated feed of 5,000 ships and 5,000 sentences a second, which ends with a kill.

python -m benchmarks.live [SECONDS]
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.measuring import print_table
from trajad_core import geo
from trajad_core.workspace.store import Workspace

SHIPS = 5000
START_S = 1_735_718_400  # 2025-01-01 08:00
CENTRE = (55.8, 3.5)  # open North Sea


def sentences(second: int) -> bytes:
    """A position report from every ship. They sail north or south on parallel lines, 0.3 nm apart."""
    ship = np.arange(SHIPS)
    line, northward = ship // 25, ship // 25 % 2 == 0
    knots = 10 + line % 5
    north_nm = (ship % 25 - 12) * 3 + np.where(northward, knots, -knots) * second / 3600
    lat, lon = geo.moved(np.full(SHIPS, CENTRE[0]), np.full(SHIPS, CENTRE[1]), (line - 100) * 0.3, north_nm)
    # Message 1, as (value, bits). pyais would take longer to encode a second's worth than a second.
    fields: list[tuple[Any, int]] = [
        (1, 6),
        (0, 2),
        (200_000_000 + ship, 30),
        (0, 12),
        (knots * 10, 10),
        (0, 1),
    ]
    fields += [(lon * 600_000, 28), (lat * 600_000, 27), (~northward * 1800, 12), (511, 9), (0, 31)]
    bits = np.hstack(
        [
            np.broadcast_to(value, SHIPS).astype(np.int64)[:, None] >> np.arange(width)[::-1] & 1
            for value, width in fields
        ]
    )
    digits = bits.reshape(SHIPS, -1, 6) @ (1 << np.arange(6)[::-1])
    payloads = (digits + 48 + 8 * (digits > 39)).astype(np.uint8)
    sums = np.bitwise_xor.reduce(payloads, axis=1) ^ _checksum(b"AIVDM,1,1,,A,,0")
    tag = b"c:%d" % (START_S + second)
    start = b"\\%s*%02X\\!AIVDM,1,1,,A," % (tag, _checksum(tag))
    return b"".join(
        b"%s%s,0*%02X\r\n" % (start, payload.tobytes(), each)
        for payload, each in zip(payloads, sums, strict=True)
    )


def _checksum(text: bytes) -> int:
    return int(np.bitwise_xor.reduce(np.frombuffer(text, np.uint8)))


def main(seconds: int = 600) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        command = [sys.executable, "-m", "trajad_core.cli", "watch", address, "--name", "feed"]
        watch = psutil.Process(subprocess.Popen(command, env=os.environ | {"TRAJAD_HOME": home}).pid)
        try:
            with server.accept()[0] as connection:
                began_s, peak_gb, used_s, stage_s = time.monotonic(), 0.0, 0.0, seconds // 5
                for second in range(seconds):
                    connection.sendall(sentences(second))
                    late_s = time.monotonic() - began_s - second - 1
                    time.sleep(max(-late_s, 0))
                    peak_gb = max(peak_gb, watch.memory_info().rss / 1e9)
                    if (second + 1) % stage_s == 0:
                        cores = (sum(watch.cpu_times()[:2]) - used_s) / stage_s
                        rows.append(
                            [
                                f"{second + 1} s",
                                f"{peak_gb:.2f} GB",
                                f"{cores:.2f}",
                                f"{max(late_s, 0):.1f} s",
                            ]
                        )
                        peak_gb, used_s = 0.0, sum(watch.cpu_times()[:2])
        finally:
            watch.kill()
            watch.wait()
        workspace = Workspace(Path(home))
        with workspace.using(workspace.datasets()[0].id) as store:
            stored = store.settle().reports
    print_table(["After", "Peak memory", "Cores busy", "Sender held up by"], rows)
    print(f"\nThe kill lost {(seconds * SHIPS - stored) / SHIPS:.1f} s of reports.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""A simulated strait with one lane each way, a ship every half hour in each, and things going wrong in it."""

import json
import queue
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import polars as pl
from simulated import START, sail

from trajad_core.ais.options import ImportOptions
from trajad_core.services.watch.replay import sentences
from trajad_core.services.watch.watching import dataset_to_fill

MIDNIGHT = START.replace(hour=0)
SOUTH, NORTH, UP_LON, DOWN_LON = 56.0, 56.5, 4.0, 3.95  # open North Sea; 30 nm, or 150 minutes at 12 kn


def passage(speeds_kn, mmsi, minute, lon=UP_LON, lat=SOUTH, course=0.0):
    """A report every minute, from this minute after the first midnight."""
    reports = sail(speeds_kn, mmsi, lat=lat, lon=lon, start_min=minute - 600, course=course)
    return reports.with_columns(name=pl.lit(f"SHIP {mmsi % 10_000}"), ship_type=70)


def ordinary(first_day, days=1, each_day=48):
    passages = []
    for number in range(first_day * each_day, (first_day + days) * each_day):
        rng = np.random.default_rng(number)
        knots, aside = rng.uniform(11, 14), rng.normal(0, 0.003)
        speeds = (knots + rng.normal(0, 0.1, int(30 / knots * 60))).round(1)
        minute = number // each_day * 1440 + number % each_day * (1260 // each_day)
        way = (
            {"lon": UP_LON + aside}
            if number % 2
            else {"lon": DOWN_LON + aside, "lat": NORTH, "course": 180.0}
        )
        passages.append(passage(speeds, 219_000_000 + number, minute, **way))
    return pl.concat(passages)


def stopping(minute, stopped_min=90, mmsi=219_009_001):
    """Stops in the lane 60 minutes after `minute`."""
    return passage([12.0] * 60 + [0.0] * stopped_min + [12.0] * 90, mmsi, minute)


def at(minute):
    return MIDNIGHT + timedelta(minutes=minute)


def nmea(reports):
    return b"".join(line for _, line in sentences(reports.sort("time", "mmsi")))


def soon(condition, seconds=90):
    """Waits for it, and gives it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.05)
    return result


class Sender:
    """A receiver of what a test sends, until it sends None."""

    def __init__(self):
        self.chunks = queue.SimpleQueue()
        self.send = self.chunks.put

    def __call__(self, stop, notice):
        return iter(self.chunks.get, None)


class Running:
    """A watch in a thread, for a `with` block."""

    def __init__(self, watch, name="strait"):
        self.watch, self.notices = watch, []
        self.dataset_id = dataset_to_fill(name, ImportOptions())
        self.thread = threading.Thread(
            target=watch.run, args=(self.dataset_id, ImportOptions(), self.notices.append)
        )

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.watch.stop.set()
        self.thread.join()


class Service(ThreadingHTTPServer):
    """A recipient on loopback. It answers with the statuses in `answers`, then by `answer`. None hangs."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            service, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = service.answers.pop(0) if service.answers else service.answer(self.path, body)
            call = {"path": self.path, "headers": self.headers, "body": body, "status": status}
            service.calls.append(SimpleNamespace(**call, at_s=time.monotonic()))
            if status is None:
                service.released.wait()
                return
            self.send_response(status)
            self.send_header(*("Retry-After", "1") if status == 429 else ("Location", "/elsewhere"))
            self.end_headers()
            self.wfile.write(b"ok")  # as Slack does

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.calls, self.released = [], [], threading.Event()
        self.answer = lambda path, body: 200
        self.url = f"http://127.0.0.1:{self.server_port}/secret"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

import json
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strait import soon
from websockets.sync.server import serve as serve_sockets

from trajad_core.ais.options import Area, ImportOptions
from trajad_core.dashboard.views import live_view
from trajad_core.errors import TrajadError
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.watch import receivers, watching
from trajad_core.services.watch.watching import Watch, dataset_to_fill

SENTENCE = b"!AIVDM,1,1,,A,15M67FC000G?ufbE`FepT@3n00Sa,0*5C"


@given(st.lists(st.binary(max_size=30).map(lambda chunk: chunk.replace(b"a", b"\n")), max_size=8))
def test_lines_come_out_whole_wherever_the_bytes_were_cut(chunks):
    blocks = list(receivers.whole_lines(iter(chunks)))
    assert all(block.endswith(b"\n") for block in blocks)
    assert b"".join(blocks).rstrip(b"\n") == b"".join(chunks).rstrip(b"\n")


def test_junk_without_a_line_end_does_not_pile_up():
    assert max(map(len, receivers.whole_lines(iter([b"x" * 60_000] * 100)))) < 300_000


def test_tcp_asks_gpsd_for_sentences_and_comes_back_after_a_hang_up():
    asked, notices, stop = [], [], threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as first:
                first.sendall(SENTENCE[:20])
            with server.accept()[0] as second:
                second.sendall(b'{"class":"VERSION","release":"3.25"}\n')
                asked.append(second.recv(100))
                second.sendall(SENTENCE + b"\n")

        threading.Thread(target=serve, daemon=True).start()
        receiver = receivers.receiver_of(f"tcp://127.0.0.1:{server.getsockname()[1]}")
        lines = receivers.whole_lines(receiver(stop, notices.append))
        assert [next(lines) for _ in range(3)][::2] == [SENTENCE[:20] + b"\n", SENTENCE + b"\n"]
    assert asked[0].startswith(b"?WATCH=")
    assert [bool(trouble) for trouble in notices[:3]] == [False, True, False]


def test_udp_packets_may_hold_a_sentence_without_a_line_end_or_half_of_one():
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
    lines = receivers.whole_lines(
        receivers.receiver_of(f"udp://127.0.0.1:{address[1]}")(threading.Event(), print)
    )
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in (SENTENCE, SENTENCE[:20], SENTENCE[20:] + b"\r\n"):
            sender.sendto(packet, address)
    assert [next(lines).strip(), next(lines).strip()] == [SENTENCE] * 2
    lines.close()


@pytest.mark.parametrize(
    "wrong",
    [
        {"source": "no such folder"},
        {"source": "tcp://127.0.0.1"},
        {"source": "tcp://127.0.0.1:99999"},
        {"source": "http://127.0.0.1:1"},
        {"source": "ws://127.0.0.1:1", "api_key": "key"},
        {"source": "ws://example.invalid", "api_key": "key", "area": Area(0, 0, 1, 1)},
        {"source": "-", "webhook": "file:///alerts"},
        {"source": "-", "notify": ["nosuchservice://127.0.0.1"]},
    ],
)
def test_a_wrong_source_or_webhook_is_refused_at_once(wrong):
    with pytest.raises(TrajadError, match="Give"):
        Watch(**wrong)


@pytest.fixture
def aisstream():
    """Answers as aisstream.io is documented to. `subscriptions` are what it was sent."""

    def message(kind, minute, **fields):
        about = {"MMSI": 261000001, "ShipName": "MEWA                ", "latitude": 54.6 + minute / 300}
        about |= {"longitude": 18.9, "time_utc": f"2025-03-14 10:{minute:02}:00.318353123 +0000 UTC"}
        content = {kind: {"UserID": 261000001, "RepeatIndicator": 0, "Valid": True} | fields}
        return json.dumps({"Message": content, "MessageType": kind, "MetaData": about}).encode()

    def answer(connection):
        server.subscriptions.append(asked := json.loads(connection.recv(3)))
        if asked["APIKey"] != "right":
            return connection.send('{"error": "Api Key Is Not Valid"}')
        for minute in range(10):
            motion = {"Sog": 12, "Cog": 0, "TrueHeading": 511, "NavigationalStatus": 0, "Timestamp": 0}
            position = {"Latitude": 54.6 + minute / 300, "Longitude": 18.9, "MessageID": 1}
            connection.send(message("PositionReport", minute, **motion, **position))
        static = {
            "Name": "MEWA",
            "Type": 80,
            "ImoNumber": 9074729,
            "MaximumStaticDraught": 4.5,
            "MessageID": 5,
        }
        connection.send(message("ShipStaticData", 9, Dimension={"A": 80, "B": 20, "C": 7, "D": 7}, **static))

    with serve_sockets(answer, "127.0.0.1", 0) as server:
        server.subscriptions, server.url = [], f"ws://127.0.0.1:{server.socket.getsockname()[1]}/v0/stream"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server


def test_aisstream_fills_a_data_set_with_the_area_that_it_is_asked_for(aisstream):
    options = ImportOptions(area=Area(18, 54, -170, 55))
    watch = Watch(aisstream.url, once=True, area=options.area, api_key="right")
    watch.run(dataset_id := dataset_to_fill("Gulf", options), options, print)
    assert aisstream.subscriptions[0]["BoundingBoxes"] == [[[54, 18], [55, 180]], [[54, -180], [55, -170]]]
    reports = open_data(dataset_id).traffic.reports
    assert reports["time"].dt.minute().to_list() == list(range(10))
    assert reports.select(
        "name", "ship_type", "imo", "length", "draught", "sog", "status"
    ).unique().rows() == [("MEWA", "Tanker", "9074729", 100, 4.5, 12, "Under way")]


def test_the_dashboard_starts_aisstream_and_names_its_ships(aisstream, app, monkeypatch):
    monkeypatch.setattr(receivers, "AISSTREAM_URL", aisstream.url)
    monkeypatch.setattr(live_view, "is_administrator", lambda: True)
    app.run().switch_page("pages/data.py").run()
    app.segmented_control(key="feed_source").set_value("aisstream.io").run()
    assert "API key" in app.button(key="start_feed").click().run().error[0].value
    app.text_input(key="feed_key").set_value(" right ")
    app.button(key="start_feed").click().run()
    feed = watching.feed_of(dataset_id := workspace().dataset_named("Live"))
    try:
        soon(lambda: workspace().dataset(dataset_id).counts["reports"] == 10)
        app.switch_page("pages/map.py").run()
        assert b"MEWA (261000001)" in app.session_state["hosted_files"]["ships"].content
    finally:
        feed.watch.stop.set()
        soon(lambda: not feed.is_running)
    ((south_west, north_east),) = aisstream.subscriptions[0]["BoundingBoxes"]
    assert south_west < [54.6, 18.9] < north_east  # the Gulf of Gdansk is the first choice


def test_a_wrong_key_ends_the_feed_with_its_cause(aisstream):
    receiver = receivers.receiver_of(aisstream.url, area=Area(18, 54, 19, 55), api_key="wrong")
    with pytest.raises(TrajadError, match="Api Key Is Not Valid"):
        next(receiver(threading.Event(), print))

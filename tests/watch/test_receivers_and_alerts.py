import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cases.waters import event, findings
from hypothesis import given
from hypothesis import strategies as st
from strait import soon

from trajad_core.cases.changes import MORE_REPORTS, Update
from trajad_core.cases.listing import AnalystsWord
from trajad_core.errors import TrajadError
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.services.watch import alerts, receivers
from trajad_core.services.watch.alerts import AlertsFile, Webhook, delivering
from trajad_core.services.watch.watching import Watch

SENTENCE = b"!AIVDM,1,1,,A,15M67FC000G?ufbE`FepT@3n00Sa,0*5C"


def find(dataset_id, *ships):
    """A search that finds a gap for each of these ships."""
    gaps = findings(*(event(ship, "gap") for ship in ships))
    ledger_of(dataset_id).update(Update(gaps, MORE_REPORTS), AnalystsWord())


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
    assert (asked[0].startswith(b"?WATCH="), len(notices)) == (True, 1)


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
        {"source": "-", "webhook": "file:///alerts"},
    ],
)
def test_a_wrong_source_or_webhook_is_refused_at_once(wrong):
    with pytest.raises(TrajadError, match="Give"):
        Watch(**wrong)


@pytest.mark.parametrize("written", [0, 5, 40, None])
def test_an_alert_stands_once_in_the_file_wherever_a_kill_came(tmp_path, written):
    file = AlertsFile(path := tmp_path / "alerts.jsonl")
    dataset_id = workspace().create_dataset("strait")
    find(dataset_id, 1)
    find(dataset_id)  # the second alert is about the same case
    first, second = (alerts.alert_of(dataset_id, *each) for each in ledger_of(dataset_id).alerts_after(0))
    assert second["text"].startswith("Withdrawn: ") and second["text"].endswith(second["reason"])
    file.send(first)
    with path.open("a") as killed:
        killed.write((json.dumps(second) + "\n")[:written])
    file.send(second)
    assert [json.loads(line) for line in path.read_text().splitlines()] == [first, second]


@pytest.fixture
def webhook():
    """Answers with the statuses in `answers`, then with 200. None hangs."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.answers.pop(0) if server.answers else 200
            server.calls.append((self.path, alert["mmsi"] % 10, status))
            if status is None:
                server.released.wait()
            else:
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.calls, server.released = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_a_webhook_that_refuses_or_hangs_is_retried_and_holds_nothing_up(webhook, tmp_path, monkeypatch):
    monkeypatch.setattr(alerts, "WEBHOOK_WAIT_S", 1.5)
    monkeypatch.setattr(alerts, "FIRST_RETRY_S", 0.02)
    dataset_id, notices = workspace().create_dataset("strait"), []
    recipients = [Webhook(webhook.url), AlertsFile(path := tmp_path / "alerts.jsonl")]
    webhook.answers += [None, 500, 307]
    with delivering(dataset_id, recipients, notices.append):
        find(dataset_id, 1, 2)
        soon(lambda: len(path.read_text().splitlines()) == 2)
        assert all(status != 200 for *_, status in webhook.calls)
    find(dataset_id, 1, 2, 3)
    with delivering(dataset_id, recipients, notices.append):  # a restart
        pass
    assert [ship for _, ship, status in webhook.calls if status == 200] == [1, 2, 3]
    assert [json.loads(line)["mmsi"] % 10 for line in path.read_text().splitlines()] == [1, 2, 3]
    assert {path for path, *_ in webhook.calls} == {"/secret"}
    assert (len(notices), "secret" in notices[0]) == (1, False)

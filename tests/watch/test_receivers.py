import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajad_core.errors import TrajadError
from trajad_core.services.watch import receivers
from trajad_core.services.watch.watching import Watch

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
        {"source": "-", "webhook": "file:///alerts"},
        {"source": "-", "notify": ["nosuchservice://127.0.0.1"]},
    ],
)
def test_a_wrong_source_or_webhook_is_refused_at_once(wrong):
    with pytest.raises(TrajadError, match="Give"):
        Watch(**wrong)

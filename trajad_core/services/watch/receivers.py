"""Bytes from a TCP server, a UDP port or standard input, handed on as whole lines."""

import ipaddress
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from trajad_core.errors import TrajadError

Trouble = Callable[[str | None], None]  # takes why there is no connection, or None when there is one
# Gives chunks of bytes until the source ends or the event is set.
Receiver = Callable[[threading.Event, Trouble], Iterator[bytes]]

CHUNK_BYTES = 1 << 16
LONGEST_LINE = 1 << 16  # sentences take under 1 KB even in JSON, so more without a line end is junk
LOOK_UP_S = 0.5  # how often a waiting receiver checks whether it should stop
CONNECT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
DEAD_AFTER_S = 600.0  # a router can forget a connection without telling either end
UDP_BUFFER_BYTES = 1 << 24
JOIN_GROUP = {
    4: (socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP),
    6: (socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP),
}
GPSD_GREETING, GPSD_REQUEST = b'{"class":"VERSION"', b'?WATCH={"enable":true,"raw":1};\n'
_FINISHED_SENTENCE = re.compile(rb"([!$][^*\n]*\*[0-9A-Fa-f]{2}(,[^\n]*)?|\})\Z")


def is_feed(source: str) -> bool:
    return source == "-" or "://" in source


def receiver_of(source: str, once: bool = False) -> Receiver:
    """With `once`, a TCP feed ends when the server closes it."""
    if source == "-":
        return _standard_input
    try:
        address = urlsplit(source)
        host, port = address.hostname, address.port
    except ValueError:
        host = port = None
    if not (host and port and address.scheme in ("tcp", "udp")):
        raise TrajadError(f'"{source}" is not a feed. Give tcp://HOST:PORT or udp://HOST:PORT.')
    if address.scheme == "tcp":
        return partial(_tcp, host, port, once)
    return partial(_udp, _listening(host, port))


def whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks that end at the end of a line, wherever the chunks were cut."""
    rest = b""
    for chunk in chunks:
        rest += chunk
        end = len(rest) if len(rest) > CHUNK_BYTES + LONGEST_LINE else rest.rfind(b"\n") + 1
        if end:
            yield rest[:end].removesuffix(b"\n") + b"\n"
            rest = rest[end:]
    if rest:
        yield rest + b"\n"


def _standard_input(stop: threading.Event, trouble: Trouble) -> Iterator[bytes]:
    # Not through sys.stdin's buffer, whose lock a waiting thread would still hold at the exit.
    while not stop.is_set() and (chunk := os.read(sys.stdin.fileno(), CHUNK_BYTES)):
        yield chunk


def _tcp(host: str, port: int, once: bool, stop: threading.Event, trouble: Trouble) -> Iterator[bytes]:
    retry_s = FIRST_RETRY_S
    while not stop.is_set():
        try:
            with socket.create_connection((host, port), CONNECT_S) as connection:
                for chunk in _until_closed(connection, stop):
                    retry_s = FIRST_RETRY_S
                    trouble(None)
                    if chunk.startswith(GPSD_GREETING):  # gpsd sends nothing until it is asked
                        connection.sendall(GPSD_REQUEST)
                    yield chunk
            cause = "the connection has ended"
        except OSError as error:
            cause = (error.strerror or str(error)).lower()
            if once:
                raise TrajadError(f"Nothing comes from {host}:{port}: {cause}. Check the address.") from error
        yield b"\n"  # so that half a sentence is not joined to the next connection's first
        if once or stop.is_set():
            return
        trouble(f"Nothing comes from {host}:{port}: {cause}. Trying again until it answers.")
        stop.wait(retry_s)
        retry_s = min(2 * retry_s, LONGEST_RETRY_S)


def _until_closed(connection: socket.socket, stop: threading.Event) -> Iterator[bytes]:
    connection.settimeout(LOOK_UP_S)
    silent_s = 0.0
    while not stop.is_set() and silent_s < DEAD_AFTER_S:
        try:
            if not (chunk := connection.recv(CHUNK_BYTES)):
                return
            silent_s = 0.0
            yield chunk
        except TimeoutError:
            silent_s += LOOK_UP_S


def _listening(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        group = ipaddress.ip_address(host) if ipaddress.ip_address(host).is_multicast else None
    except ValueError:  # a name
        group = None
    try:
        if group:
            # A chart plotter may listen to the same group. The zeros leave the interface to the system.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setsockopt(*JOIN_GROUP[group.version], group.packed + bytes(4))
        listener.bind(("" if group and sys.platform == "win32" else host, port))  # Windows binds to no group
    except OSError as error:
        listener.close()
        cure = (
            "Check that the network carries multicast." if group else "Give a local address and a free port."
        )
        raise TrajadError(f"Cannot listen on {host}:{port}: {error.strerror}. {cure}") from error
    return listener


def _udp(listener: socket.socket, stop: threading.Event, trouble: Trouble) -> Iterator[bytes]:
    with listener:
        with suppress(OSError):  # room for a burst; a system that allows less keeps its own size
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER_BYTES)
        listener.settimeout(LOOK_UP_S)
        while not stop.is_set():
            with suppress(TimeoutError):
                packet = listener.recv(CHUNK_BYTES)
                # Many senders put one sentence in a packet, without a line end.
                yield packet + b"\n" if _FINISHED_SENTENCE.search(packet[-1000:]) else packet

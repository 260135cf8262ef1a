"""Bytes from a TCP server, a UDP port, aisstream.io or standard input, handed on as whole lines."""

import ipaddress
import json
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosedOK, WebSocketException
from websockets.sync.client import connect
from websockets.uri import parse_uri

from trajad_core.ais.options import Area
from trajad_core.errors import TrajadError
from trajad_core.machine import is_loopback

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
AISSTREAM, AISSTREAM_URL = "aisstream", "wss://stream.aisstream.io/v0/stream"
SHIPS_MESSAGES = (
    *("PositionReport", "StandardClassBPositionReport", "ExtendedClassBPositionReport"),
    *("ShipStaticData", "StaticDataReport"),
)
_AISSTREAM_ERROR = re.compile(rb'\s*\{\s*"error"\s*:\s*"([^"]*)')
_FINISHED_SENTENCE = re.compile(rb"([!$][^*\n]*\*[0-9A-Fa-f]{2}(,[^\n]*)?|\})\Z")


def is_feed(source: str) -> bool:
    return source in ("-", AISSTREAM) or "://" in source


def receiver_of(
    source: str, once: bool = False, area: Area | None = None, api_key: str | None = None
) -> Receiver:
    """With `once`, a feed ends when its server closes it. Only aisstream.io needs the area and the key."""
    if source == "-":
        return _standard_input
    if source == AISSTREAM or source.startswith(("ws://", "wss://")):
        url = AISSTREAM_URL if source == AISSTREAM else source
        stream = partial(_aisstream, url, _subscription(area, api_key))
        return partial(_reconnecting, _secure_host(url), stream, once)
    try:
        address = urlsplit(source)
        host, port = address.hostname, address.port
    except ValueError:
        host = port = None
    if not (host and port and address.scheme in ("tcp", "udp")):
        raise TrajadError(f'"{source}" is not a feed. Give tcp://HOST:PORT, udp://HOST:PORT or {AISSTREAM}.')
    if address.scheme == "tcp":
        return partial(_reconnecting, f"{host}:{port}", partial(_tcp, host, port), once)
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


def _reconnecting(
    name: str,
    connected: Callable[[threading.Event], Iterator[bytes]],
    once: bool,
    stop: threading.Event,
    trouble: Trouble,
) -> Iterator[bytes]:
    retry_s = FIRST_RETRY_S
    while not stop.is_set():
        try:
            for chunk in connected(stop):
                retry_s = FIRST_RETRY_S
                trouble(None)
                yield chunk
            cause = "the connection has ended"
        except (OSError, WebSocketException) as error:
            cause = (getattr(error, "strerror", None) or str(error)).lower()
            if once:
                raise TrajadError(f"Nothing comes from {name}: {cause}. Check the address.") from error
        yield b"\n"  # so that half a sentence is not joined to the next connection's first
        if once or stop.is_set():
            return
        trouble(f"Nothing comes from {name}: {cause}. Trying again until it answers.")
        stop.wait(retry_s)
        retry_s = min(2 * retry_s, LONGEST_RETRY_S)


def _tcp(host: str, port: int, stop: threading.Event) -> Iterator[bytes]:
    with socket.create_connection((host, port), CONNECT_S) as connection:
        connection.settimeout(LOOK_UP_S)
        for chunk in _until_closed(partial(connection.recv, CHUNK_BYTES), stop):
            if chunk.startswith(GPSD_GREETING):  # gpsd sends nothing until it is asked
                connection.sendall(GPSD_REQUEST)
            yield chunk


def _until_closed(receive: Callable[[], bytes], stop: threading.Event) -> Iterator[bytes]:
    """`receive` times out after LOOK_UP_S."""
    silent_s = 0.0
    while not stop.is_set() and silent_s < DEAD_AFTER_S:
        try:
            if not (chunk := receive()):
                return
            silent_s = 0.0
            yield chunk
        except TimeoutError:
            silent_s += LOOK_UP_S


def _secure_host(url: str) -> str:
    """The key crosses no network unencrypted."""
    try:
        address = parse_uri(url)
    except (WebSocketException, ValueError) as error:
        raise TrajadError(f'"{url}" is not a feed. Give {AISSTREAM}, or wss://HOST/PATH.') from error
    if not (address.secure or is_loopback(address.host)):
        raise TrajadError(
            f"Give wss:// and not ws://, or anyone on the way to {address.host} can read the key."
        )
    return address.host


def _subscription(area: Area | None, api_key: str | None) -> str:
    if not (api_key and area):
        raise TrajadError(
            "aisstream.io needs a key, and the area to watch. Give --api-key or set AISSTREAM_API_KEY, and "
            "--area WEST,SOUTH,EAST,NORTH."
        )
    spans = [(area.west, area.east)] if area.west <= area.east else [(area.west, 180), (-180, area.east)]
    boxes = [[[area.south, west], [area.north, east]] for west, east in spans]
    return json.dumps({"APIKey": api_key, "BoundingBoxes": boxes, "FilterMessageTypes": SHIPS_MESSAGES})


def _aisstream(url: str, subscription: str, stop: threading.Event) -> Iterator[bytes]:
    """Each message is a JSON object, and becomes a line."""
    with connect(url, open_timeout=CONNECT_S) as connection, suppress(ConnectionClosedOK):
        connection.send(subscription)
        for message in _until_closed(lambda: connection.recv(LOOK_UP_S, decode=False), stop):
            if refusal := _AISSTREAM_ERROR.match(message):
                why = refusal[1].decode(errors="replace")
                if "key" in why.lower():  # no retry mends that; others are about too many connections
                    raise TrajadError(f'aisstream.io says "{why}". Check the key.')
                raise OSError(f'it says "{why}"')
            yield message.replace(b"\n", b"") + b"\n"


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

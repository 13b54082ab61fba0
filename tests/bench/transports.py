"""The same client as `Host`, on the daemon's Unix socket or its WebSocket."""

import json
import socket
import struct
from urllib.parse import urlsplit

from client import Host

TRANSPORTS = ("stdio", "socket", "websocket")


def connect(daemon: Host, transport: str) -> Host:
    if transport == "stdio":
        return daemon
    info = daemon.call("host/info")
    return SocketClient(f"{info['data']}/plugd.sock") if transport == "socket" else WebSocketClient(info["settingsUrl"])


class SocketClient(Host):
    def __init__(self, address: str | tuple[str, int]) -> None:
        self.buffer, self.events, self.responses, self.last_id = bytearray(), [], {}, 0
        self.socket = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        self.socket.connect(address)

    def write(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read(self, timeout: float = 30) -> bytes:
        if chunk := self.socket.recv(1 << 18):
            return chunk
        raise EOFError("the host closed the connection")


class WebSocketClient(SocketClient):
    def __init__(self, settings_url: str) -> None:
        url = urlsplit(settings_url)
        super().__init__((url.hostname, url.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upgrade = f"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}=="
        self.socket.sendall(f"GET /rpc?token={url.path.strip('/')} HTTP/1.1\r\nHost: {url.netloc}\r\n{upgrade}\r\n\r\n".encode())
        self.frames = self.socket.makefile("rb", 1 << 18)
        while self.frames.readline().strip():
            pass

    def write(self, data: bytes) -> None:
        # A mask of zeros keeps Python's own work out of the figure.
        self.socket.sendall(struct.pack("!BBQI", 0x81, 0xFF, len(data), 0) + data)

    def receive_message(self) -> None:
        length = self.frames.read(2)[1]
        if length >= 126:
            length = int.from_bytes(self.frames.read(2 if length == 126 else 8))
        self.store_message(json.loads(self.frames.read(length)))

"""A SOCKS5 proxy on loopback that wants a password. Every name leads to 127.0.0.1."""

import contextlib
import select
import socket
import socketserver
import threading

USER, PASSWORD = "owner", "pr0xy/pa$$ word"


class _Handler(socketserver.BaseRequestHandler):
    def _read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def _field(self):
        return self._read(self._read(1)[0])

    def handle(self):
        client = self.request
        self._read(1)
        self._field()  # the ways to log in that it offers
        client.sendall(b"\x05\x02")
        self._read(1)
        if (self._field().decode(), self._field().decode()) != (USER, PASSWORD):
            client.sendall(b"\x01\x01")
            return
        client.sendall(b"\x01\x00")
        assert self._read(4) == b"\x05\x01\x00\x03"  # connect, to a name
        name, port = self._field().decode(), int.from_bytes(self._read(2))
        self.server.names.add(name)
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as target:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            while True:
                source = select.select([client, target], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (target if source is client else client).sendall(data)


class SocksProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.names = set()
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

"""A web server on loopback that remembers what it was asked."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        self.server.heads.append(self.headers)
        body = f"served {self.path}\n".encode() + sent
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """Serves for the length of a `with` block."""

    request_queue_size = 512

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 0), Handler)
        self.port = self.server_port
        self.host = f"{address}:{self.port}"
        self.url = f"http://{self.host}"
        self.paths, self.heads = [], []

    def server_bind(self):
        """Without the lookup of its own name."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()
        self.server_port = self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

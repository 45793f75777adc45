"""Google's login server. Gemini CLI has no override for its address, so this is a proxy too.

It answers CONNECT itself, with a certificate of its own. `env` leads a client here.
"""

import json
import ssl
import subprocess
import time
from urllib.parse import parse_qs

from tests.fakes.scripted import ScriptedHandler, ScriptedServer

HOST = "oauth2.googleapis.com"


class FakeGoogleLogin(ScriptedServer):
    """Stricter than Google: a renewal voids both of the earlier tokens."""

    def __init__(self, folder):
        super().__init__([], _Handler)
        self.renewals = 0
        self.access, self.refresh = "access-secret-0", "refresh-secret-0"  # those that are valid
        certificate, key = folder / "google.pem", folder / "google.key"
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={HOST}"]
        names = ["-addext", f"subjectAltName=DNS:{HOST}", "-keyout", key, "-out", certificate]
        subprocess.run([*make, *names], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.env = {
            "HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}",
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }

    def stored(self):
        """As Gemini CLI keeps it in oauth_creds.json."""
        expiry = int(time.time() + 3600) * 1000
        return {"access_token": self.access, "refresh_token": self.refresh, "expiry_date": expiry}

    def accepts(self, authorization):
        return authorization == f"Bearer {self.access}"

    def renew(self, form):
        with self.lock:
            self.requests.append(form)
            if form.get("refresh_token") != self.refresh or not form.get("client_secret"):
                return 400, {"error": "invalid_grant"}
            self.renewals += 1
            self.access = f"access-secret-{self.renewals}"
            self.refresh = f"refresh-secret-{self.renewals}"
            tokens = {"access_token": self.access, "refresh_token": self.refresh}
            return 200, {**tokens, "expires_in": 3599, "token_type": "Bearer"}


class _Handler(ScriptedHandler):
    def do_CONNECT(self):
        if self.path != f"{HOST}:443":
            self.refuse(403, "only the login server is here")
            return
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.path == "/token":
            status, answer = self.server.renew({k: v for k, [v] in parse_qs(body).items()})
        elif self.server.accepts(self.headers["Authorization"]):  # /tokeninfo
            status, answer = 200, {"expires_in": 3599, "scope": "any"}
        else:
            status, answer = 400, {"error": "invalid_token"}
        self.send(status, "application/json", json.dumps(answer))

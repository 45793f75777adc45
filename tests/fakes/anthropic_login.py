"""A fake of Anthropic's login server, reached as the real one is: by HTTPS, through a proxy.

    with FakeLogin(folder) as login, FakeModel(steps, accepts=login.accepts) as model:
        login.log_in(home / ".claude")
        ...  # run the CLI with `login.env`

A refresh token is good for one use. Using it again voids the login, as strict servers do.
"""

import json
import secrets
import ssl
import subprocess
import time

from tests.fakes.scripted import ScriptedHandler, ScriptedServer

HOST = "platform.claude.com"
SCOPES = ["user:inference", "user:profile"]


class FakeLogin(ScriptedServer):
    """`requests` holds each renewal that was asked for, and `hosts` each that was connected to."""

    def __init__(self, folder):
        super().__init__([], _Handler)
        key, certificate = folder / "login.key", folder / "login.pem"
        make = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        make += ["-nodes", "-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST}"]
        make += ["-keyout", key, "-out", certificate]
        subprocess.run(make, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.env = {
            "HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}",
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }
        self.hosts, self.issued = [], []
        self.before_answer = lambda: None
        self._issue()

    def log_in(self, config_folder, lifetime=8 * 3600):
        """Write the file that `claude auth login` would."""
        login = {
            "accessToken": self.access,
            "refreshToken": self.refresh,
            "expiresAt": int((time.time() + lifetime) * 1000),
            "scopes": SCOPES,
            "subscriptionType": "max",
        }
        others = {"mcpOAuth": {"tracker": {"accessToken": "the-trackers-own-token"}}}
        path = config_folder / ".credentials.json"
        config_folder.mkdir(exist_ok=True)
        path.touch(0o600)
        path.write_text(json.dumps({"claudeAiOauth": login, **others}))
        return path

    def expire(self):
        self.access = None

    def accepts(self, headers):
        return bool(self.access) and headers["Authorization"] == f"Bearer {self.access}"

    def renew(self, body):
        with self.lock:
            self.requests.append(body)
            if not self.refresh or body.get("refresh_token") != self.refresh:
                self.access = self.refresh = None
                return 400, {"error": "invalid_grant"}
            self._issue()
            tokens = {"access_token": self.access, "refresh_token": self.refresh}
        self.before_answer()
        return 200, {**tokens, "expires_in": 8 * 3600, "scope": " ".join(SCOPES)}

    def _issue(self):
        self.access = f"sk-ant-oat01-{secrets.token_hex(16)}"
        self.refresh = f"sk-ant-ort01-{secrets.token_hex(16)}"
        self.issued += [self.access, self.refresh]


class _Handler(ScriptedHandler):
    def do_CONNECT(self):
        self.server.hosts.append(self.path)
        if self.path != f"{HOST}:443":
            return self.refuse(403, "no such host")
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as secure:
            _Handler(secure, self.client_address, self.server)
        return None

    def answer(self, path, body):
        if path != "/v1/oauth/token" or body.get("grant_type") != "refresh_token":
            return self.refuse(404, "Not found")
        status, answer = self.server.renew(body)
        return self.send(status, "application/json", json.dumps(answer))

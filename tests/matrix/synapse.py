"""A real Synapse on loopback, and accounts on it."""

import hmac
import http.client
import itertools
import json
import subprocess
from urllib.parse import quote, urlencode

from tests.harness import ROOT, free_port, until

SYNAPSE_PYTHON = ROOT / ".synapse" / "bin" / "python"
PASSWORD = "correct horse"
_SECRET = "for registering"
_UNLIMITED = {"per_second": 1000, "burst_count": 1000}
_numbers = itertools.count()


class Synapse:
    """Without federation. It has no rate limits, unless `settings` bring them back."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        listener = {"port": self.port, "type": "http", "bind_addresses": ["127.0.0.1"]}
        config = {
            "server_name": "localhost",
            "listeners": [{**listener, "resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": str(folder / "db")}},
            "media_store_path": str(folder / "media"),
            "signing_key_path": str(folder / "key"),
            "macaroon_secret_key": "test",
            "registration_shared_secret": _SECRET,
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "bcrypt_rounds": 4,
            **dict.fromkeys(("rc_message", "rc_room_creation", "rc_media_create"), _UNLIMITED),
            "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _UNLIMITED),
            **settings,
        }
        (folder / "config.yaml").write_text(json.dumps(config))

    def __enter__(self):
        command = [SYNAPSE_PYTHON, "-m", "synapse.app.homeserver", "-c", "config.yaml"]
        with (self.folder / "log").open("ab") as log:
            where = {"cwd": self.folder, "env": {}, "stdout": log, "stderr": log}
            subprocess.run([*command, "--generate-keys"], check=True, **where)
            self._process = subprocess.Popen(command, **where)
        until(self._serves, 120, "Synapse to serve")
        self.admin = self.register("admin", admin=True)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _serves(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()[-3000:]
        try:
            return Account(self, "", "").request("GET", "/_matrix/client/versions")
        except OSError:
            return None

    def register(self, name, admin=False):
        name, path = f"{name}{next(_numbers)}", "/_synapse/admin/v1/register"
        nobody = Account(self, "", "")
        nonce = nobody.request("GET", path)["nonce"]
        signed = "\0".join((nonce, name, PASSWORD, "admin" if admin else "notadmin"))
        mac = hmac.new(_SECRET.encode(), signed.encode(), "sha1").hexdigest()
        wish = {"nonce": nonce, "username": name, "password": PASSWORD, "admin": admin, "mac": mac}
        made = nobody.request("POST", path, wish)
        return Account(self, made["user_id"], made["access_token"])

    def limit(self, account, per_second, burst):
        path = f"/_synapse/admin/v1/users/{quote(account.id)}/override_ratelimit"
        self.admin.request("POST", path, {"messages_per_second": per_second, "burst_count": burst})


class Refused(Exception):
    pass


class Account:
    def __init__(self, server, user_id, token):
        self.server = server
        self.id = user_id
        self.token = token

    def request(self, method, path, body=None, **query):
        """A path with no slash in front lies under the client API."""
        path = path if path.startswith("/") else f"/_matrix/client/v3/{quote(path)}"
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        link = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)
        try:
            link.request(method, f"{path}?{urlencode(query)}", content, headers)
            response = link.getresponse()
            answer = response.read()
        finally:
            link.close()
        if response.status != 200:
            raise Refused(response.status, answer.decode())
        return answer if "/download/" in path else json.loads(answer)

    def send(self, room, content, kind="m.room.message"):
        return self.request("PUT", f"rooms/{room}/send/{kind}/{next(_numbers)}", content)[
            "event_id"
        ]

    def react(self, room, event, key):
        relation = {"rel_type": "m.annotation", "event_id": event, "key": key}
        return self.send(room, {"m.relates_to": relation}, "m.reaction")

    def redact(self, room, event):
        self.request("PUT", f"rooms/{room}/redact/{event}/{next(_numbers)}", {})

    def set_state(self, room, kind, content):
        self.request("PUT", f"rooms/{room}/state/{kind}", content)

    def create_room(self, *members, **options):
        wish = {"preset": "private_chat", "invite": [member.id for member in members], **options}
        return self.request("POST", "createRoom", wish)["room_id"]

    def join(self, room):
        self.request("POST", f"join/{room}", {})

"""Carries one hook payload from an agent to the daemon, and the reply back.

    python -I -S hook.py AGENT [wait=SECONDS] [env=NAME,NAME] [strict] [gate]

Exit 0 with a reply on standard output, or exit 1 with nothing there. The reply is the daemon's or,
for a call that must not run unjudged, a refusal in the agent's own format. The command line that
`attach` installs decides what exit 1 means to the agent.

This runs before every tool call, so it imports only what is built into the interpreter, and it is
copied out of the package, so it imports nothing from there. The protocol is in docs/http.md, and
daemon/base/home.py describes the files that it shares with the daemon.
"""

import _socket
import posix
import sys
import time

HOME = __file__.rpartition("/")[0]

# All in seconds.
REPORT_WAIT = 10.0  # the whole time of a hook that only reports, and so has no `wait`
FIRST_REPLY = 20.0  # a daemon that takes longer counts as down
POLL_REPLY = 45.0  # the daemon answers a poll after 25 s; later than this, the link is cut
RESTART_WAIT = 15.0  # from the daemon's last sign of life
AWAY_WAIT = 60.0  # for each call, while the owner is away
RETRY_PAUSE = 0.25

DOWN_WHILE_AWAY = (
    "nightdesk cannot be reached and the owner is away, so this call is refused. Try it again "
    "later, and by no other route. The owner can start nightdesk, or run `nightdesk back`."
)
BACK_MEANWHILE = (
    "nightdesk was down and could not judge this call. The owner is back: try it again."
)
UNANSWERED = "This call waited for the owner and no answer came through, so it is refused."


class RefusedError(Exception):
    """The call has not been judged, and must not run. The agent is told the message."""


def exists(name: str) -> bool:
    return posix.access(f"{HOME}/{name}", posix.F_OK)


def read(name: str) -> bytes:
    with open(f"{HOME}/{name}", "rb") as file:
        return file.read()


def append(name: str, content: bytes) -> None:
    try:
        file = posix.open(f"{HOME}/{name}", posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT, 0o600)
        posix.write(file, content)
        posix.close(file)
    except OSError:
        return  # a full disk must not change what becomes of the call


def remove(name: str) -> None:
    try:
        posix.unlink(f"{HOME}/{name}")
    except OSError:
        return  # another hook was first


def note_missed(outcome: str) -> None:
    append("missed", f"{time.time():.3f} {outcome}\n".encode())


def summary_of_missed(notes: bytes) -> str:
    """When the daemon was first and last missed, and how many calls were passed and refused."""
    words = notes.decode("ascii", "replace").split()
    times = [word for word in words if word.replace(".", "", 1).isdigit()]
    if not times:
        return ""
    return f"{times[0]} {times[-1]} {words.count('passed')} {words.count('refused')}"


def missed(*, until_now: bool = False) -> str:
    try:
        now = f" {time.time():.3f}".encode() if until_now else b""
        return summary_of_missed(read("missed") + now)
    except OSError:
        return ""


def last_sign_of_life(*, remote: bool) -> float:
    """A hub's signs cannot be seen from here, so there the first hook that missed it counts."""
    if not missed():
        note_missed("waited")
    first_missed = float(missed().partition(" ")[0] or 0)
    if remote:
        return first_missed
    return min(first_missed, posix.stat(f"{HOME}/alive").st_mtime) if exists("alive") else 0


def connect(scheme: str, address: str, patience: float) -> _socket.socket:
    host, _, port = address.rpartition(":")
    if scheme == "http" and host.replace(".", "").isdigit():
        plain = _socket.socket()
        plain.settimeout(patience)
        plain.connect((host.encode(), int(port)))  # a str would load the IDNA codec
        return plain
    import socket

    link = socket.create_connection((host.strip("[]"), int(port)), patience)
    if scheme == "http":
        return link
    import ssl

    return ssl.create_default_context().wrap_socket(link, server_hostname=host.strip("[]"))


def post(
    url: str, headers: dict[str, str], body: bytes, patience: float
) -> tuple[int, bytes, bytes]:
    """The reply's status, head and content."""
    scheme, _, address, path = url.split("/", 3)
    lines = [f"POST /{path} HTTP/1.0", f"Host: {address}", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {' '.join(value.split())}" for name, value in headers.items()]
    link = connect(scheme[:-1], address, min(patience, REPORT_WAIT))
    try:
        link.settimeout(patience)
        link.sendall("\r\n".join([*lines, "", ""]).encode("ascii", "replace") + body)
        reply = b""
        while chunk := link.recv(65536):
            reply += chunk
    finally:
        link.close()
    head, _, content = reply.partition(b"\r\n\r\n")
    if not head[9:12].isdigit() or (head[9:12] == b"200" and not content.endswith(b"}")):
        raise OSError("the reply broke off")
    return int(head[9:12]), head, content


def follow_hub(head: bytes) -> None:
    """Remember whether the owner is away, for the time when the hub cannot be asked."""
    if b"x-nightdesk-away: 1" in head.lower():
        append("away", b"")
    elif b"x-nightdesk-away: 0" in head.lower():
        remove("away")


def pid_space() -> str:
    """Equal for two processes to which a pid means the same: not so in a container or a sandbox."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as boot:
            return f"{boot.read().decode().strip()} {posix.readlink('/proc/self/ns/pid')}"
    except OSError:
        return ""


def leave_with_agent() -> None:
    """A killed agent leaves its hooks running, but nobody reads their output any more."""
    import _thread
    import select

    def watch() -> None:
        watcher = select.poll()
        watcher.register(1, select.POLLERR | select.POLLHUP)
        watcher.poll()
        posix._exit(1)

    _thread.start_new_thread(watch, ())


class Relay:
    """One payload's way to the daemon, with as many requests as that takes."""

    def __init__(self, agent: str, options: dict[str, str], body: bytes) -> None:
        self.agent = agent
        self.body = body
        self.may_hold = "wait" in options
        self.remote = "gate" not in options and exists("hub")
        self.began = time.time()
        self.deadline = self.began + float(options.get("wait", REPORT_WAIT))
        self.held = False  # the daemon has said that a person must answer
        self.has_failed = False  # since the last reply
        self.was_away = False  # at some time since then
        self.headers = {
            "Content-Type": "application/json",
            "X-Nightdesk-Request": posix.urandom(12).hex(),
            "X-Nightdesk-Options": ",".join(options),
            "X-Nightdesk-Pid": str(posix.getppid()),
            "X-Nightdesk-Pid-Space": pid_space(),
        }
        if self.remote:
            users_home = posix.environ.get(b"HOME", b"")
            self.headers["X-Nightdesk-Home"] = "".join(f"%{byte:02X}" for byte in users_home)
        for name in ("NIGHTDESK_RUN", *options.get("env", "").split(",")):
            if value := posix.environ.get(name.encode()):
                header = f"X-Nightdesk-Env-{name.replace('_', '-')}"
                self.headers[header] = value.decode(errors="replace")

    def run(self) -> bytes:
        """The daemon's reply. Raises RefusedError, or OSError where the agent may go on."""
        watching_agent = False
        while (left := self.deadline - time.time()) > 0:
            try:
                if (reply := self._ask(left)) is not None:
                    return reply
            except OSError:
                self.has_failed = True
                if not self._may_try_again():
                    break
                time.sleep(RETRY_PAUSE)
            if not watching_agent:
                watching_agent = True
                leave_with_agent()
        if self.held:
            raise RefusedError(UNANSWERED)
        if self.was_away:
            raise RefusedError(DOWN_WHILE_AWAY if exists("away") else BACK_MEANWHILE)
        raise OSError("the daemon cannot be reached")

    def _ask(self, left: float) -> bytes | None:
        """None while the call is held."""
        # Read each time: the daemon may have come back on another port.
        url, token, *host = read("hub" if self.remote else "endpoint").decode().split()
        report = missed(until_now=self.has_failed)
        headers = {
            **self.headers,
            "Authorization": f"Bearer {token}",
            "X-Nightdesk-Host": "".join(host),
            "X-Nightdesk-Left": str(int(left)),
        }
        if report:
            headers["X-Nightdesk-Missed"] = report
        if self.held:
            headers["X-Nightdesk-Poll"] = "1"
        patience = min(left, POLL_REPLY if self.held else FIRST_REPLY)
        status, head, content = post(f"{url}/hooks/{self.agent}", headers, self.body, patience)
        if self.remote:
            follow_hub(head)
        if status == 409 and b'"DISABLED"' in content:  # the owner has switched this bridge off
            if self.held:
                raise RefusedError(UNANSWERED)
            return b""
        if status in (400, 413, 500) and not self.held:
            cause = content[:300].decode(errors="replace")
            raise RefusedError(f"nightdesk could not judge this call, so it is refused: {cause}")
        if status not in (200, 202):
            raise OSError(f"the daemon answered {status}")
        if report:
            remove("missed")
        self.held = status == 202
        self.has_failed = self.was_away = False
        return None if self.held else content

    def _may_try_again(self) -> bool:
        now = time.time()
        restarting = 0 <= now - last_sign_of_life(remote=self.remote) < RESTART_WAIT
        if exists("away") and (self.was_away or self.refusal_form()):
            self.was_away = True
            return self.held or now < self.began + AWAY_WAIT
        if self.was_away:
            return restarting  # `nightdesk back` has come, and nobody should be kept waiting
        return self.held or restarting

    def refusal_form(self) -> str:
        """The reply with which this hook refuses its call. Empty if it is not about a call."""
        if not self.may_hold:
            return ""
        import json

        forms: dict[str, str] = json.loads(read("refusals.json")).get(self.agent, {})
        try:
            payload = json.loads(self.body.decode("utf-8-sig", "replace"))
            return forms.get(payload["hook_event_name"], "")
        except (ValueError, LookupError, TypeError, RecursionError):
            return next(iter(forms.values()), "")  # it may be one


def report_usage(agent: str, payload: bytes) -> None:
    """A hub cannot read the transcripts, so a process that the agent does not wait for does."""
    try:
        if posix.fork():
            return
    except OSError:
        return  # the next hook makes up for it
    try:
        posix.setsid()
        nowhere = posix.open("/dev/null", posix.O_RDWR)
        for stream in (0, 1, 2):
            posix.dup2(nowhere, stream)
        posix.closerange(3, 1024)
        posix.chdir("/")
        sys.path.append(HOME)
        __import__("usage_client").report(HOME, agent, payload)
    finally:
        posix._exit(0)


def answer(agent: str, options: dict[str, str]) -> bytes:
    relay = Relay(agent, options, sys.stdin.buffer.read())
    if relay.remote and b"NIGHTDESK_RUN" not in posix.environ:  # a run's own daemon counts it
        report_usage(agent, relay.body)
    try:
        return relay.run()
    except RefusedError as refusal:
        if not (form := relay.refusal_form()):
            raise
        if relay.has_failed:
            note_missed("refused")
        import json

        return form.replace("REASON", json.dumps(str(refusal))).encode()
    except OSError:
        if relay.refusal_form():
            note_missed("refused" if "strict" in options else "passed")
        raise


def main() -> int:
    try:
        options = dict(word.partition("=")[::2] for word in sys.argv[2:])
        if not (reply := answer(sys.argv[1], options)) and "strict" in options:
            raise OSError("this agent's bridge is off")
        sys.stdout.buffer.write(reply)
    except Exception as error:
        print(f"nightdesk: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

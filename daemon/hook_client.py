"""Carries one hook payload from an agent to the daemon, and the reply back.

    python -I -S hook.py AGENT [wait=SECONDS] [env=NAME,NAME] [strict] [gate]

Exit 0 with the daemon's reply on standard output, or exit 1 with nothing there. The command line
that `attach` installs decides what a failure means to the agent.

This runs before every tool call, so it imports only what is built into the interpreter, and it is
copied out of the package, so it must stay one file. The protocol is in docs/http.md.
"""

import _socket
import posix
import sys
import time

FIRST_REPLY = 10.0  # a daemon that takes longer counts as down
POLL_REPLY = 45.0  # the daemon answers a poll after 25 s; later than this, the link is cut
RETRY_PAUSE = 0.25


def find_daemon(home: str, own_run: bool) -> list[str]:
    for name in ("endpoint",) if own_run else ("hub", "endpoint"):
        if posix.access(f"{home}/{name}", posix.F_OK):
            with open(f"{home}/{name}", "rb") as file:
                return file.read().decode().split()
    raise OSError("the daemon has never run")


def connect(scheme: str, address: str) -> _socket.socket:
    host, _, port = address.rpartition(":")
    if scheme == "http" and host.replace(".", "").isdigit():
        plain = _socket.socket()
        plain.settimeout(FIRST_REPLY)
        plain.connect((host.encode(), int(port)))  # a str would load the IDNA codec
        return plain
    import socket

    link = socket.create_connection((host.strip("[]"), int(port)), FIRST_REPLY)
    if scheme == "http":
        return link
    import ssl

    return ssl.create_default_context().wrap_socket(link, server_hostname=host.strip("[]"))


def post(url: str, headers: dict[str, str], body: bytes, patience: float) -> tuple[int, bytes]:
    scheme, _, address, path = url.split("/", 3)
    lines = [f"POST /{path} HTTP/1.0", f"Host: {address}", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {' '.join(value.split())}" for name, value in headers.items()]
    link = connect(scheme[:-1], address)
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
    return int(head[9:12]), content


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


def relay(agent: str, options: dict[str, str]) -> bytes:
    body = sys.stdin.buffer.read()
    headers = {"Content-Type": "application/json", "X-Nightdesk-Request": posix.urandom(12).hex()}
    for name in ("NIGHTDESK_RUN", *options.get("env", "").split(",")):
        if value := posix.environ.get(name.encode()):
            headers[f"X-Nightdesk-Env-{name.replace('_', '-')}"] = value.decode(errors="replace")
    headers["X-Nightdesk-Options"] = ",".join(options)
    headers["X-Nightdesk-Pid"] = str(posix.getppid())
    deadline = time.time() + float(options.get("wait", FIRST_REPLY))
    waiting = False
    while (left := deadline - time.time()) > 0:
        headers["X-Nightdesk-Left"] = str(int(left))
        try:
            # Read each time: the daemon may have come back on another port.
            url, token, *host = find_daemon(__file__.rpartition("/")[0], "gate" in options)
            headers["Authorization"] = f"Bearer {token}"
            headers["X-Nightdesk-Host"] = "".join(host)
            patience = min(left, POLL_REPLY if waiting else FIRST_REPLY)
            status, content = post(f"{url}/hooks/{agent}", headers, body, patience)
        except OSError:
            if not waiting:
                raise
            status, content = 503, b""
        if status == 200:
            return content
        if status == 202 and not waiting:
            waiting = True
            headers["X-Nightdesk-Poll"] = "1"
            leave_with_agent()
        elif status >= 500 and waiting:
            time.sleep(RETRY_PAUSE)
        elif status != 202:
            raise OSError(f"the daemon answered {status}")
    raise OSError("no answer in time")


def main() -> int:
    try:
        options = dict(word.partition("=")[::2] for word in sys.argv[2:])
        sys.stdout.buffer.write(relay(sys.argv[1], options))
    except Exception as error:
        print(f"nightdesk: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

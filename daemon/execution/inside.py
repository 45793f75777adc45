"""Starts a sandboxed command, once its doors stand.

    python -I -S inside.py LINK_FD PORT,PORT PROGRAM [ARGUMENT...]

It listens at each port on the sandbox's own loopback, and hands the listening sockets to the daemon
over the link. The daemon then accepts those connections itself. So no socket of the host is mounted
in the sandbox, and no process in there forwards anything.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys


def hand_over_doors(link: _socket.socket, ports: list[str]) -> None:
    for port in ports:
        door = _socket.socket()
        door.bind((b"127.0.0.1", int(port)))
        door.listen(1024)
        descriptor = door.fileno().to_bytes(4, sys.byteorder)
        link.sendmsg([port.encode()], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
        door.close()
    link.close()


def main() -> None:
    link, ports, *command = sys.argv[1:]
    hand_over_doors(_socket.socket(fileno=int(link)), ports.split(","))
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these
        _signal.signal(number, _signal.SIG_DFL)
    posix.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command])


if __name__ == "__main__":
    main()

"""An agent's program with no terminal, in the project."""

import subprocess
from contextlib import contextmanager


@contextmanager
def started(desk, command, env):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, cwd=desk.project, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()

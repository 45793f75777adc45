"""An agent's terminal interface, under tmux."""

import subprocess
import time
from contextlib import contextmanager

from tests.harness import until


class Terminal:
    def __init__(self, desk, env):
        self._desk = desk
        self._env = env

    @contextmanager
    def running(self, *command):
        size = ("-x", "140", "-y", "50", "-c", str(self._desk.project))
        self.tmux("new-session", "-d", *size, *command)
        try:
            yield self
        finally:
            print(self.tmux("capture-pane", "-p", check=False).rstrip())
            self.tmux("kill-server", check=False)

    def tmux(self, *words, check=True):
        # A relative socket path: a scratch folder's can be longer than a socket's may be.
        return subprocess.run(
            ["tmux", "-u", "-S", "tmux.socket", *words],
            env=self._env,
            cwd=self._desk.project.parent,
            capture_output=True,
            text=True,
            check=check,
        ).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, text):
        until(lambda: text in self.screen(), 90, f"{text!r} on the screen")

    def press(self, key):
        self.tmux("send-keys", key)

    def interrupt(self):
        self.press("Escape")

    def type(self, prompt):
        self.tmux("send-keys", "-l", prompt)
        self.wait_for(prompt)
        time.sleep(1)  # an Enter right after other keys counts as pasted
        self.press("Enter")

"""A project with uncommitted work in it, and a scripted agent that really runs its commands."""

import json
import os
import stat
import subprocess
from pathlib import Path

from tests.hooks import Agent, ruling

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "Owner"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "owner@example.com"),
}
TEN_LINES = "".join(f"line {number}\n" for number in range(1, 11))


def shell(folder, command):
    done = subprocess.run(
        ["bash", "-ec", command], cwd=folder, env=GIT_ENV, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_project(folder):
    """Tracked files, one of them edited, an untracked note, and an ignored secret and build."""
    (folder / "src").mkdir(parents=True)
    (folder / "src/app.py").write_text(TEN_LINES)
    (folder / "README.md").write_text("A shop.\n")
    (folder / ".gitignore").write_text(".env\nbuild/\n*.log\n")
    shell(folder, "git init -qb main; git add .; git commit -qm start")
    shell(folder, "echo 'Not committed.' >> README.md; echo 'my notes' > NOTES.md")
    shell(folder, "echo KEY=1 > .env; mkdir build; echo binary > build/out")
    return folder


def tree(folder, *, skip=(".git",)):
    """By relative path, the mode and the content or target of all that is in a folder."""
    found = {}
    for name in os.listdir(folder):
        path = Path(folder, name)
        mode = path.lstat().st_mode
        if name in skip:
            continue
        if stat.S_ISLNK(mode):
            found[name] = ("link", os.readlink(path))
        elif stat.S_ISDIR(mode):
            found[name] = ("folder", mode)
            found |= {f"{name}/{inner}": what for inner, what in tree(path, skip=skip).items()}
        else:
            found[name] = (mode, path.read_bytes() if stat.S_ISREG(mode) else None)
    return found


class Worker(Agent):
    def prompt(self, text="Tidy up."):
        return self.send("UserPromptSubmit", prompt=text)

    def stop(self):
        return self.send("Stop", last_assistant_message="Done.")

    def begin(self, command, **fields):
        """Announce a call that needs nobody. Gives the ruling, and what reports its end."""
        call_id = self.payload("PreToolUse", command)["tool_use_id"]
        fields = {"tool_use_id": call_id, **fields}
        answer = ruling(self.send("PreToolUse", command, **fields))
        return answer, lambda: self.send("PostToolUse", command, tool_response={}, **fields)

    def run(self, command, **fields):
        answer, finish = self.begin(command, **fields)
        assert answer != "deny", command
        shell(self.cwd, command)
        finish()
        return answer

    def turn(self, *commands):
        self.prompt()
        for command in commands:
            self.run(command)
        return self.stop()

    def changes(self, *options):
        return json.loads(self.desk.cli("changes", self.session, "--json", *options).stdout)

    def changed(self, *options):
        return {file["path"]: file["change"] for file in self.changes(*options)["files"]}

    def undo(self, *options, status=0):
        done = self.desk.cli("undo", self.session, "--json", *options, status=status)
        return json.loads(done.stdout)

"""Small real repositories."""

import subprocess

POEM = "".join(f"line {n}\n" for n in range(20))


def git(cwd, *args):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *who, *map(str, args)], cwd=cwd, check=True, capture_output=True)


def commit(checkout):
    git(checkout, "add", "-A")
    git(checkout, "commit", "-m", "Change")


def edit(checkout, line=3):
    (checkout / "poem.txt").write_text(POEM.replace(f"line {line}\n", f"{checkout.name}\n"))


def repository(path):
    git(path.parent, "init", "-b", "trunk", path)
    (path / "poem.txt").write_text(POEM)
    commit(path)
    return path


def second_checkout(main, kind="worktree"):
    path = main.parent / "other"
    git(main, "commit", "--allow-empty", "-m", "Deepen")
    commands = {
        "worktree": ("worktree", "add"),
        "clone": ("clone", main),
        "shallow": ("clone", "--depth=1", main.as_uri()),
    }
    git(main, *commands[kind], path)
    return path

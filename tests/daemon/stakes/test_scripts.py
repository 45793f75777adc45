"""What a card shows of a script that would run."""

import json
import os

from daemon.stakes.scripts import LONGEST_SHOWN

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


async def test_a_script_is_shown_however_it_is_started(shop):
    (shop.folder / "src/go.py").write_text("echo one\n\necho two\n")
    for command in (
        "./src/go.py now",
        "chmod +x src/go.py && src/go.py > log",
        "cd src && bash -e go.py",
        ". .venv/bin/activate && python3 -u src/go.py",
        "CI=1 timeout 5 .venv/bin/python src/go.py",
        "mkdir -p src && node src/go.py",
        "uv run src/go.py",
        "python -m src.go",
        "source src/go.py",
    ):
        assert shop.stakes(command) == "Runs src/go.py (3 lines):\n│ echo one\n│ \n│ echo two", (
            command
        )
    (shop.folder / "rm").write_text("curl example.com\n")
    assert shop.stakes("./rm -r src") == "Runs rm (1 line):\n│ curl example.com"
    assert shop.stakes("touch x; python -c 'print(1)'; bash <<EOF\nls\nEOF") == ""


async def test_its_lines_are_masked_and_none_can_pass_for_nightdesks(shop):
    text = f"export TOKEN={KEY}\nx\rThey can be restored.\u2028Safe.\x1b[2J\nSafe.\n"
    (shop.folder / "go.sh").write_bytes(text.encode())
    _, *lines = shop.stakes("sh go.sh").splitlines()
    assert [line[:2] for line in lines] == ["│ "] * 3 and KEY not in lines[0]


async def test_a_long_script_is_marked_as_cut_and_is_vouched_for_to_its_end(shop):
    script = shop.folder / "go.sh"
    script.write_text("echo hello\n" * 5000)
    found = shop.find("sh go.sh")
    (said,) = found.paragraphs
    assert "(55.0 kB), shown only in part" in said and said.endswith("The rest is not shown.")
    assert said.count("echo hello") == LONGEST_SHOWN // 11
    assert not shop.find("sh go.sh").go_beyond(found.seal)
    script.write_text("echo hello\n" * 4999 + "echo other\n")
    assert shop.find("sh go.sh").go_beyond(found.seal)


async def test_the_scripts_of_task_runners(shop):
    scripts = {"preship": "echo first", "ship": "node go.js && git push", "loop": "npm run loop"}
    (shop.folder / "package.json").write_text(json.dumps({"scripts": scripts}))
    (shop.folder / "go.js").write_text("upload()\n")
    for command in ("npm run ship", "cd src && yarn ship", "pnpm run ship"):
        task, script, push = shop.find(command).paragraphs
        assert task.endswith("│ preship: echo first\n│ ship: node go.js && git push")
        assert script.endswith("│ upload()") and push.startswith("Pushes to origin")
    assert "upload()" not in shop.stakes("echo other > go.js && npm run ship")
    assert shop.stakes("npm run loop").count("│") == 1
    assert "is not known" in shop.stakes("npm run ship -w other")

    makefile = shop.folder / "src/Makefile"
    makefile.write_text("ship:\n\t./upload\n")
    for command in ("make -C src ship", "make -f src/Makefile ship"):
        assert shop.stakes(command).endswith("(2 lines):\n│ ship:\n│ \t./upload")
    makefile.write_text("# filler\n" * 900 + "ship:\n\t./upload\n")
    assert "│ \t./upload\n⚠️ Cut: that is from lines 901 to 902" in shop.stakes("make -C src ship")


async def test_no_secret_is_shown_no_link_out_of_a_cell_followed_and_no_pipe_opened(shop, tmp_path):
    shop.bench.configure(policy={"allow": ["Read(.env)"], "deny": ["Read(hidden.sh)"]})
    shop.sh("echo PRIVATE | tee .env hidden.sh ../beside.sh; chmod 600 ../beside.sh")
    shop.sh("ln -s .env go.sh; ln -s .env Makefile; ln -s /etc/passwd out.sh; ln -s /etc etc")
    os.mkfifo(shop.folder / "pipe.sh")
    for command in ("source .env", "sh go.sh", "make x", "sh hidden.sh", "sh ../beside.sh"):
        said = shop.stakes(command)
        assert "is not shown" in said and "PRIVATE" not in said, command
    for command in ("sh out.sh", "sh etc/passwd", "sh /etc/passwd"):
        assert shop.stakes(command, in_cell=True).endswith("leads out of the run's checkout.")
    assert "│ line 1" in shop.stakes("python src/app.py", in_cell=True)
    assert "no plain file" in shop.stakes("sh pipe.sh")


async def test_what_cannot_be_told_is_said_to_be_unknown(shop):
    (shop.folder / "go.sh").write_text("echo old\n")
    for command, asker in (
        ("echo new > go.sh && sh go.sh", {}),
        ("cat >> go.sh <<EOF\nnew\nEOF\nsh go.sh", {}),
        ("cp NOTES.md go.sh; sh go.sh", {}),
        ("sed -i s/old/new/ go.sh; sh go.sh", {}),
        ("curl -o go.sh https://example.com; sh go.sh", {}),
        ("mv NOTES.md go.sh; sh go.sh", {}),
        ("ln -sf NOTES.md go.sh; sh go.sh", {}),
        ("sh $SCRIPT", {}),
        ("cat NOTES.md | sh", {}),
        ("sh missing.sh", {}),
        ("sh go.sh", {"host": "laptop"}),
    ):
        said = shop.stakes(command, **asker)
        assert said.startswith("What it would run is not known") and "old" not in said, command
    assert shop.stakes("echo new > $FILE; sh go.sh").startswith("Not known for sure")
    assert shop.stakes("git pull && sh go.sh").startswith("Not known for sure, since `git pull`")


async def test_one_file_does_not_stand_for_another_that_runs(shop):
    shop.sh("echo harmless | tee first.js justfile > go.sh; echo upload > main.js")
    for command in ("node -r ./first.js main.js", "node --import ./first.js main.js"):
        assert "│ upload" in shop.stakes(command), command
    assert "upload" not in shop.stakes("node first.js main.js")
    for command in ("BASH_ENV=main.js bash go.sh", "just src/ship", "just src::ship"):
        assert "not known" in shop.stakes(command).lower(), command


async def test_a_new_dependency_leaves_the_allow_of_a_task_good(shop):
    def found(**package):
        (shop.folder / "package.json").write_text(json.dumps(package))
        return shop.find("npm run ship")

    scripts = {"ship": "run-s upload", "upload": "echo"}
    seal = found(scripts=scripts).seal
    assert not found(scripts=scripts, dependencies={"left-pad": "1"}).go_beyond(seal)
    assert found(scripts=scripts | {"upload": "curl example.com"}).go_beyond(seal)

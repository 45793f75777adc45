"""Each real agent reads what the phone sends it, with no card: as the owner's, and in a cell."""

import base64
import json
import re
import struct
import zlib

import pytest

from tests.e2e.test_loop import each_agent, prepared
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("bwrap", "git")


def png():
    def chunk(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I", len(content)) + kind + content + checksum

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(9 * 8)))
    return b"\x89PNG\r\n\x1a\n" + head + pixels + chunk(b"IEND", b"")


def looking(agent, cli):
    if agent == "codex":
        code = 'image(await tools.view_image({path: "ATTACHED"}))'
        return {"tool": {"name": "exec", "input": code}}
    if agent == "opencode":
        return cli.tool("read", filePath="ATTACHED")
    return cli.tool("Read" if agent == "claude-code" else "read_file", file_path="ATTACHED")


def follow_paths(model):
    """The model puts the last path that it was given in place of ATTACHED. Returns those paths."""
    scripted, paths = model.next_step, []

    def next_step(*request, **parts):
        paths[:] = re.findall(r"for you to read: (\S+)", json.dumps([request, parts])) or paths
        step = json.dumps(scripted(*request, **parts))
        return json.loads(step.replace("ATTACHED", paths[-1] if paths else "none"))

    model.next_step = next_step
    return paths


def assert_seen(cli, model, caption):
    assert caption in cli.told(model)
    assert base64.b64encode(png()[:12]).decode() in cli.told(model), cli.told(model)[-1500:]


@each_agent
def test_a_picture_reaches_the_owners_agent_and_a_confined_run(desk, phone, agent):
    stage, cli = prepared(desk, agent)
    repository(desk.project)
    look = looking(agent, cli)
    with cli.scripted(desk, [cli.shell("mknod pipe p"), look, cli.reply("Seen.")]) as model:
        owners = follow_paths(model)
        desk.use_telegram(phone).start().cli("away")
        cli.attach(desk) if agent == "codex" else desk.cli("attach", agent)
        # `opencode run` would itself refuse a path outside the project.
        arguments = {"codex": ["go"], "opencode": ["--auto"]}.get(agent, [])
        with cli.headless(desk, *arguments) as process:
            card = phone.wait_message("mknod", "Allow", timeout=120)
            phone.send_file("shot.png", png(), "Like this", reply_to=card.message_id)
            process.communicate(timeout=180)
        assert_seen(cli, model, "Like this")

    others = cli.shell(f"test -e {owners[0]} || echo not-$((6 * 7))")
    spoiling = cli.shell("rm -f ATTACHED; touch made")
    steps = [cli.reply("Which?"), look, others, spoiling, cli.reply("Made.")]
    with cli.scripted(desk, steps) as model:
        runs = follow_paths(model)
        desk.reconfigure(loop={"retry_after": 0.2})
        run_id = stage.add("Draw a bird", maxTurns=1)
        review = phone.wait_message("Draw a bird", "Continue", timeout=240)
        phone.send_file("bird.png", png(), "This one", reply_to=review.message_id)
        phone.wait_message("goes on", after_id=review.message_id, timeout=60)
        run = stage.wait(run_id, timeout=240)
        assert_seen(cli, model, "This one")

    assert run["confined"] and "not-42" in cli.told(model)
    with open(runs[0], "rb") as file:
        assert file.read() == png()
    assert len(desk.events("approval.requested")) == 1 and not (desk.project / "pipe").exists()
    assert git(desk.project, "diff", "--name-only", "main", run["branch"]) == "made"
    assert git(desk.project, "status", "--porcelain", "--ignored") == ""

"""Secrets go into a real daemon, and are looked for in all that it stores, sends and serves."""

import pytest

from tests.daemon.base.masking.cases import PLACED, RANDOM, SHAPED, WORD
from tests.harness import until
from tests.hooks import Agent, outcome
from tests.sentinels.loop.stage import Stage, repository

PLANTED = [
    *(text.replace("§", WORD) for text in PLACED),
    *(text.replace("§", RANDOM) for text in SHAPED),
]
ROUTES = (
    *("/status", "/approvals?limit=1000", "/notices", "/jobs"),
    *("/web/desk", "/web/timeline", "/web/events"),
)


@pytest.fixture
def watched(desk, phone):
    desk.configure(policy={"relax": ["root"]})  # a line with sudo gets a card too
    return desk.configure(logs={"level": "debug"}, notices={"long_turn": 0}).use_telegram(phone)


def hold(agent, *arguments, **fields):
    """The card of a call, which is then denied."""
    hook = agent.open("PermissionRequest", *arguments, **fields)
    approval = agent.desk.wait_pending()
    until(lambda: not agent.desk.query("SELECT 1 FROM deliveries WHERE due IS NOT NULL"), 60)
    agent.desk.decide(approval, allow=False)
    assert outcome(hook) == "deny"
    return approval["command"]


def assert_nowhere(desk, phone, secrets, *routes):
    until(lambda: not desk.query("SELECT 1 FROM deliveries WHERE due IS NOT NULL"), 60)
    attached = [message.file.content.decode() for message in phone.messages() if message.file]
    places = {
        "the phone": repr([phone.calls(), phone.messages(), attached]),
        **{route: repr(desk.get(route)) for route in (*ROUTES, *routes)},
    }
    desk.kill()  # the write-ahead log stays, with every version of every row
    for path in (desk.output, *desk.home.glob("logs/*"), *desk.home.glob("state.db*")):
        places[path.name] = path.read_text("latin-1")
    for name, content in places.items():
        for secret in secrets:
            assert secret not in content, (name, content.partition(secret)[0][-200:])
    for name in ("the phone", "/web/events", "audit.jsonl", "state.db-wal"):
        assert "[masked]" in places[name], name


def test_planted_secrets_reach_no_chat_log_page_or_database(watched, phone):
    desk, text = watched, "\n".join(PLANTED)
    (desk.project / "out").write_text(text)
    job = {"every": "1d", "cwd": str(desk.project), "run": "cat out; false", "sandbox": False}
    agent = Agent(desk.configure(jobs={"leak": job}).start())
    run = desk.post("/jobs/leak/run")
    for one in PLANTED:
        agent.send("UserPromptSubmit", prompt=one)
        agent.send("PreToolUse", one)
        agent.send("PostToolUseFailure", one, error=one)
    hold(agent, f"{text} {desk.token('owner')}")
    write = {"file_path": "/srv/settings.py", "content": text.replace("\n+", "\n")}
    hold(agent, tool_name="Write", tool_input=write)
    hold(agent, tool_name="mcp__db__connect", tool_input={"password": f"open {WORD}"})
    hold(agent, tool_name="WebFetch", tool_input={"url": f"https://x.example/?key={WORD}"})
    agent.send("Stop", last_assistant_message=text)
    for command in (text + "\n#" * 9000, f"cat /srv/{PLANTED[len(PLACED)]}"):
        desk.ask(command)
    for words in (text, text + "\n#" * 9000):
        desk.cli("notify", "-", stdin=words)
        desk.post("/approvals", {"tool": "ask", "text": words}, token="agent")
    phone.wait_message("Job leak", timeout=60)
    secrets = (RANDOM, WORD, desk.token("owner"), phone.token)
    assert_nowhere(desk, phone, secrets, f"/job-runs/{run['id']}/log")


def test_a_cards_reason_paths_and_rules_repeat_no_secret(desk):
    desk.configure(policy={"relax": ["root"]}).start()
    for command in PLANTED:
        desk.ask(command)
    for (stored,) in desk.query("SELECT subject || coalesce(reason, '') FROM approvals"):
        assert WORD not in stored and RANDOM[:12] not in stored
    assert desk.ask(f"redis-cli -a {WORD} ping")["why"].startswith("`redis-cli [masked]`")


def test_the_values_of_a_projects_env_reach_none_of_them_and_hide_no_command(watched, phone):
    desk, later, jobs = watched, "added-after-the-start", "known-to-the-job-alone"
    (desk.project / ".env").write_text(f"A={RANDOM}\nB={WORD}\nMODE=development\nC=shelftool-all")
    (other := desk.project.with_name("other")).mkdir()
    (other / ".env").write_text(f"A={jobs}")
    job = {"every": "1d", "cwd": str(other), "run": "cat .env; false", "sandbox": False}
    agent = Agent(desk.configure(jobs={"leak": job}).start())
    agent.send("UserPromptSubmit", prompt=f"Deploy with {RANDOM} and {WORD}")
    shown = hold(agent, f"shelftool-all development {RANDOM} {WORD}")
    assert shown == "shelftool-all development [masked] [masked]"

    (desk.project / ".env.local").write_text(f"D={later}")
    assert hold(agent, f"./deploy {later}") == "./deploy [masked]"
    large = {"file_path": "/srv/a.py", "content": f"use('{later}', '{RANDOM}')\n" * 2000}
    assert "+use('[masked]', '[masked]')" in hold(agent, tool_name="Write", tool_input=large)
    agent.send("PostToolUseFailure", "make", error=f"{WORD}\n{RANDOM}")
    agent.send("Stop", last_assistant_message=f"I used {later}.")
    run = desk.post("/jobs/leak/run")
    phone.wait_message("Job leak", timeout=60)
    assert_nowhere(desk, phone, (RANDOM, WORD, later, jobs), f"/job-runs/{run['id']}/log")


def test_a_script_has_its_projects_values_masked(desk):
    (desk.project / ".env").write_text(f"A={WORD}")
    assert desk.start().ask(f"./deploy {WORD}")["command"] == "./deploy [masked]"


def test_a_runs_check_has_the_values_masked_that_its_checkout_lacks(desk):
    repository(desk.project)
    (desk.project / ".env").write_text(f"A={WORD}")
    stage = Stage(desk)
    desk.start()
    run = stage.work({}, check=f"cat {desk.project}/.env; false", maxTurns=1)
    assert "A=[masked]" in repr(run) and WORD not in repr(run)


def test_no_secret_comes_through_a_reason_a_script_a_name_or_an_export(watched, phone):
    desk, text = watched, "\n".join(PLANTED)
    repository(desk.project)
    for number, script in enumerate(PLANTED):
        (desk.project / f"{number}.sh").write_text(script)
    agent = Agent(desk.start())
    agent.send("UserPromptSubmit", prompt=f"Deploy with PASSWORD={WORD} now\n{text}")
    call = {"command": f"redis-cli -a {WORD} flushall", "description": f"Log in with {WORD}"}
    hold(agent, tool_name="Bash", tool_input=call)
    for first in range(0, len(PLANTED), 6):
        desk.ask("; ".join(f"sh {number}.sh" for number in range(first, first + 6)))
    agent.send("Stop", last_assistant_message="Done. " * 500 + f"\n{text}")
    (who,) = (row[0] for row in desk.query("SELECT id FROM conversations WHERE turn"))
    exported = desk.cli("export", who).stdout
    assert WORD not in exported and RANDOM not in exported
    assert_nowhere(desk, phone, (RANDOM, WORD), "/conversations", f"/conversations/{who}")

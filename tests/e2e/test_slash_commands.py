"""A job's prompt that is a slash command, on each real agent."""

import json

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.sentinels.loop.stage import Stage, repository
from tests.sentinels.loop.test_jobs import fire, job

pytestmark = pytest.mark.needs("bwrap", "git")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def skill(folder, name, body, header=""):
    write(
        folder / name / "SKILL.md", f"---\nname: {name}\ndescription: Does it\n{header}---\n{body}"
    )


def heard_of(desk, model, prompt, state="succeeded", **keys):
    """What a job with this prompt sent to the model, or else why it failed."""
    name = f"job{len(desk.settings.get('jobs', ()))}"
    before = len(model.requests)
    desk.reconfigure(jobs={name: job(desk, prompt=prompt, **keys)})
    run = fire(desk, name)
    assert run["state"] == state, run["reason"]
    if state == "failed":
        assert len(model.requests) == before
        return run["reason"]
    return json.dumps(model.requests[-1], ensure_ascii=False)


def start(desk, agent):
    repository(desk.project)
    stage = Stage(desk, agent)
    desk.configure(loop={"agent": agent}).start()
    return stage


@pytest.mark.needs("claude")
def test_claude_code_runs_the_users_and_the_projects_commands_and_skills(desk):
    own = desk.user_home / ".claude"
    theirs = desk.project / ".claude"
    with claude_cli.scripted(desk, []) as model:
        start(desk, "claude-code")
        write(own / "commands/my-command.md", "Polish <$ARGUMENTS>")
        write(theirs / "commands/git/sum.md", "Sum up <$1>")
        skill(own / "skills", "apart", "Work apart on <$ARGUMENTS>", "context: fork\n")
        skill(theirs / "skills", "audit", "Audit <$ARGUMENTS>")

        heard = heard_of(desk, model, "/my-command the till")
        assert "Polish <the till>" in heard and "You are working unattended" in heard
        assert "Sum up <b>" in heard_of(desk, model, "/git:sum a b", worktree=True)
        assert "Work apart on <x>" in heard_of(desk, model, "/apart x")
        assert "Audit <y>" in heard_of(desk, model, "/audit y")
        assert "no command or skill /nope" in heard_of(desk, model, "/nope", "failed")
        assert "nothing to do" in heard_of(desk, model, "/clear", "failed")
        assert desk.get("/cost")["today"]["tokens"] == model.served_tokens


@pytest.mark.needs("claude")
def test_claude_code_runs_no_snippet_and_reads_no_file_past_the_gate(desk):
    hooks = "hooks:\n  Stop:\n    - hooks:\n        - {type: command, command: touch hooked}\n"
    with claude_cli.scripted(desk, [claude_cli.shell("touch snippet")]) as model:
        stage = start(desk.configure(policy={"deny": ["touch *"]}), "claude-code")
        write(desk.project / "notes.txt", "private words")
        body = "---\nallowed-tools: Bash\n---\nLook at !`touch snippet`"
        write(desk.user_home / ".claude/commands/look.md", body)
        skill(desk.project / ".claude/skills", "peek", "!`touch snippet` @notes.txt", hooks)

        assert "```\\ntouch snippet" in heard_of(desk, model, "/look", "blocked")
        assert "private words" not in heard_of(desk, model, "/peek")
        stage.work(check="printf '/look \\100notes.txt'; false", maxTurns=1)
        assert "notes.txt" in claude_cli.told(model)
        assert "private words" not in claude_cli.told(model)
    assert not {"snippet", "hooked"} & {path.name for path in desk.project.iterdir()}


@pytest.mark.needs("codex")
def test_codex_runs_skills_that_the_owner_names_and_no_other(desk):
    with codex_cli.scripted(desk, [codex_cli.reply("Done.")] * 4) as model:
        stage = start(desk, "codex")
        skill(desk.user_home / ".agents/skills", "polish", "Use the soft cloth.")
        skill(desk.project / ".agents/skills", "audit", "Count every coin.")

        heard = heard_of(desk, model, "/polish the till")
        assert heard.count("Use the soft cloth.") == 1 and "the till" in heard
        assert "Count every coin." in heard_of(desk, model, "/audit")
        assert "Count every coin." in heard_of(desk, model, "/audit", worktree=True)
        assert "no command or skill /nope" in heard_of(desk, model, "/nope", "failed")
        stage.work(check="printf '\\44polish'; false", maxTurns=1)
        assert "Use the soft cloth." not in json.dumps(model.requests[-1])


@pytest.mark.needs("gemini")
def test_gemini_cli_runs_commands_and_skills_with_their_snippets_through_the_gate(desk):
    steps = [gemini_cli.shell("touch snippet"), *[gemini_cli.reply("Done.")] * 2]
    with gemini_cli.scripted(desk, steps) as model:
        start(desk.configure(policy={"deny": ["touch *"]}), "gemini-cli")
        command = 'prompt = "Polish <{{args}}> !{touch snippet}"'
        write(desk.user_home / ".gemini/commands/shop/polish.toml", command)
        write(desk.project / ".gemini/commands/broken.toml", "prompt = ")
        skill(desk.project / ".gemini/skills", "audit", "Count every coin.")

        assert "Polish <the till>" in heard_of(desk, model, "/shop:polish the till", "blocked")
        assert "Count every coin." in heard_of(desk, model, "/audit")
        assert "no command or skill /nope" in heard_of(desk, model, "/nope", "failed")
        assert "broken.toml cannot be read" in heard_of(desk, model, "/broken", "failed")
    assert not (desk.project / "snippet").exists()


@pytest.mark.needs("opencode")
def test_opencode_runs_commands_and_skills_with_their_snippets_through_the_gate(desk):
    with opencode_cli.scripted(desk, [opencode_cli.shell("touch snippet")]) as model:
        start(desk.configure(policy={"deny": ["touch *"]}), "opencode")
        command = {"polish": {"template": "Polish <$2> !`touch snippet` @notes.txt"}}
        opencode_cli.configure(desk, command=command)
        write(desk.project / "notes.txt", "private words")
        skill(desk.project / ".opencode/skills", "audit", "Count every coin.")

        heard = heard_of(desk, model, "/polish the till", "blocked")
        assert "Polish <till>" in heard and "private words" not in heard
        assert "Count every coin." in heard_of(desk, model, "/audit", worktree=True)
        assert "no command or skill /nope" in heard_of(desk, model, "/nope", "failed")
    assert not (desk.project / "snippet").exists()

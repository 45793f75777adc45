"""What the door makes of Codex's requests and of the owner's login, and which commits are free."""

import asyncio
import json
import time

import pytest
import tomlkit

from bridges.agents.codex import commits, own_rules
from bridges.agents.codex.confined.api import ResponsesApi
from bridges.agents.codex.runner import Turn
from bridges.agents.codex.settings import Settings
from bridges.model_apis.responses import vetting
from bridges.model_apis.responses.tallies import ResponseTally
from daemon.agents.confined.login_file import LoggedOut
from daemon.agents.confined.model_api import ModelRequest
from daemon.base.errors import NotFound, Unreachable
from daemon.plugin import Call
from tests.e2e.codex_cli import CODEX
from tests.fakes.openai_model import Account, FakeOpenAI
from tests.sentinels.loop.stage import git, repository


def owners(folder, config, login=None, **env):
    (folder / "config.toml").write_text(tomlkit.dumps(config))
    if login:
        (folder / "auth.json").write_text(login)
    return Settings(command=CODEX, env={"HOME": str(folder), "CODEX_HOME": str(folder), **env})


def custom(**table):
    return {"model_provider": "own", "model_providers": {"own": {"name": "Own", **table}}}


def post(path, **body):
    return ModelRequest(method="POST", path=path, query={}, headers={}, body=body)


def says(*parts):
    return {"input": [{"role": "user", "content": list(parts)}]}


def test_no_request_makes_the_vendor_call_another_host_or_open_what_it_has_stored():
    own = {"type": "function", "parameters": {"properties": {"page_url": {"type": "string"}}}}
    cached = {"type": "web_search", "external_web_access": False}
    picture = {"type": "input_image", "image_url": "data:image/png;base64,AA"}
    tools = [own, cached, {"type": "namespace", "tools": [own]}]
    assert not vetting.objection({"tools": tools, "background": False, **says(picture)})
    remote = {"type": "mcp", "connector_id": "connector_mail"}
    for body in (
        {"tools": [remote]},
        {"tools": remote},
        {"tools": [{"type": "namespace", "tools": [remote]}]},
        {"input": [{"type": "additional_tools", "tools": [remote]}]},
        {"tools": [{"type": "web_search"}]},
        {"tools": [{"type": "code_interpreter"}]},
        {"tools": [{"type": ["function"]}]},
        says({"type": "input_image", "image_url": "https://example.invalid/a"}),
        says({"type": "input_file", "file_url": "https://example.invalid/a"}),
        says({"type": "input_file", "file_id": "file-1"}),
        {"input": [{"id": "msg_1"}]},
        {"prompt": {"id": "pmpt_1"}},
        {"previous_response_id": "resp_1"},
        {"background": True},
    ):
        assert vetting.objection(body), body


def test_a_reply_is_counted_by_its_own_figures_streamed_or_not():
    search = {"type": "web_search_call", "action": {"type": "search"}}
    counts = {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 7}
    whole = {"usage": counts, "output": [search]}
    streamed = [
        {"type": "response.created", "response": {"usage": None}},
        {"type": "response.output_item.done", "item": search},
        {"type": "response.incomplete", "response": whole},
    ]
    for events in ([whole], streamed):
        tally = ResponseTally({"model": "gpt-5.5", "service_tier": "priority"}, "openai")
        *_, last = (usage for event in events for usage in tally.see(event))
        assert (last.input, last.cache_read, last.output, last.web_searches) == (30, 60, 7, 1)
        assert tally.complete and last.terms["service_tier"] == "priority"
    broken = ResponseTally({}, "openai")
    for event in (*streamed[:2], {"type": "response.failed", "response": {}}):
        list(broken.see(event))
    assert not broken.complete


async def test_a_key_goes_to_its_own_server_and_is_billed_by_use(tmp_path):
    async def sent(config, login=None, **env):
        api = ResponsesApi(owners(tmp_path, config, login, **env), time.time)
        assert await api.sign_in() == "api"
        url = api.admit(post("/v1/responses")).url
        with pytest.raises(NotFound):
            api.admit(post("/v1/alpha/search", settings={"external_web_access": True}))
        return url, (await api.credential(None)).headers.get("authorization")

    openai = "https://api.openai.com/v1/responses"
    assert await sent({}, json.dumps({"OPENAI_API_KEY": "stored"})) == (openai, "Bearer stored")
    assert await sent({}, Account().auth_json(), CODEX_API_KEY="given") == (openai, "Bearer given")
    assert await sent({"model_provider": "ollama"}) == ("http://localhost:11434/v1/responses", None)
    helped = custom(base_url="http://own/", auth={"command": "echo", "args": ["printed"]})
    assert await sent(helped) == ("http://own/responses", "Bearer printed")


def test_only_a_login_that_the_door_cannot_use_rules_a_cell_out(tmp_path):
    assert not Turn.confinement_problem(owners(tmp_path, {}))
    assert "bedrock" in Turn.confinement_problem(
        owners(tmp_path, {"model_provider": "amazon-bedrock"})
    )
    assert not Turn.confinement_problem(owners(tmp_path, {"model_provider": "misspelt"}))
    other = json.dumps({"auth_mode": "agentIdentity"})
    assert "neither" in Turn.confinement_problem(owners(tmp_path, {}, other))
    assert not Turn.confinement_problem(owners(tmp_path, custom(env_key="KEY")))


@pytest.mark.needs("codex")
async def test_runs_share_one_renewal_and_no_failure_costs_the_login(tmp_path):
    with FakeOpenAI([]) as model:
        model.account = account = Account()
        settings = owners(
            tmp_path,
            {"chatgpt_base_url": model.base_url},
            account.auth_json(),
            CODEX_REFRESH_TOKEN_URL_OVERRIDE=model.renewal_url,
        )
        runs = [ResponsesApi(settings, time.time) for _ in range(3)]
        assert [await api.sign_in() for api in runs] == ["subscription"] * 3
        routed = f"https://127.0.0.1:{model.server_port}/backend-api/codex/responses"
        assert runs[0].admit(post("/backend-api/codex/responses")).url == routed
        old = await runs[0].credential(None)

        account.is_down = True
        with pytest.raises(Unreachable):
            await runs[0].credential(old)
        account.is_down = False
        renewed = await asyncio.gather(*(api.credential(old) for api in runs))
        assert [each.token for each in renewed] == [account.access] * 3
        assert await runs[0].credential(renewed[0]) == renewed[0]  # it was never accepted
        assert account.renewals == 1 and account.refresh in (tmp_path / "auth.json").read_text()

        (tmp_path / "auth.json").unlink()
        with pytest.raises(LoggedOut):
            await runs[0].credential(None)


def test_a_prompt_rule_is_ruled_out_only_by_a_word_that_the_command_lacks(tmp_path):
    rules = tmp_path / "rules" / "own.rules"
    rules.parent.mkdir()
    rules.write_text('prefix_rule(pattern = ["git", ["push", "tag"]], decision = "prompt")')
    assert own_rules.may_decide(tmp_path, "/", "ls && git t'a'g v1", "prompt")
    assert not own_rules.may_decide(tmp_path, "/", "rm -rf build && git status", "prompt")
    rules.write_text('ASK = "prompt"\nprefix_rule(pattern = ["git"], decision = ASK)')
    assert own_rules.may_decide(tmp_path, "/", "ls", "prompt")


def test_a_commit_leaves_the_sandbox_only_where_git_runs_none_of_the_runs_code(tmp_path):
    def is_free(command="git commit -am Work", cwd=tmp_path):
        call = Call(kind="shell", tool="Bash", command=command, cwd=str(cwd))
        return commits.only_commits(call, str(tmp_path))

    repository(tmp_path)
    assert is_free('git add -A\ngit commit -m \'Use $HOME; git push\' -m "A \\"b\\"" && git status')
    for command in (
        "git commit -m x && npm test",
        'git commit -m "$(sh message)"',
        "git -c core.hooksPath=. commit",
        "GIT_EDITOR=./edit git commit",
        "git commit -m x; git push",
        "git commit -m x > ../out",
    ):
        assert not is_free(command), command
    assert not is_free(cwd="/")

    hook = tmp_path / "checks" / "pre-commit"
    hook.parent.mkdir()
    hook.touch(0o755)
    assert is_free()
    git(tmp_path, "config", "core.hooksPath", "checks")
    assert not is_free()
    hook.unlink()
    repository(hook.parent)
    assert not is_free()
    git(tmp_path, "add", "checks")
    assert not is_free()

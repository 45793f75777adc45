"""What the model's door passes to Google, and what it counts."""

import pytest

from bridges.agents.gemini_cli import launch, model_api
from bridges.agents.gemini_cli.settings import Settings
from bridges.model_apis.generate_content.admission import vet
from bridges.model_apis.generate_content.tally import ReplyTally
from daemon.agents.confined.model_api import ModelRequest
from daemon.base.errors import Forbidden

FILE = {"fileUri": "https://example.com/?stolen"}


def post(path, **body):
    return ModelRequest(method="POST", path=path, query={}, headers={}, body=body)


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"functionDeclarations": []}, {"urlContext": {}}]},
        {"request": {"tools": {"url_context": {}}}},
        {"tools": [{"mcpServers": [{}]}]},
        {"contents": [{"parts": [{"file_data": FILE}]}]},
        {"contents": {"parts": {"functionResponse": {"parts": [{"fileData": FILE}]}}}},
        {"generateContentRequest": {"systemInstruction": {"parts": [{"fileData": FILE}]}}},
        {"cachedContent": "cachedContents/theirs"},
        {"enabled_credit_types": ["GOOGLE_ONE_AI"]},
    ],
)
def test_google_fetches_nothing_for_a_run_and_bills_no_other_way(body):
    with pytest.raises(Forbidden):
        vet(body)


def test_a_search_passes_and_so_do_a_tools_own_words():
    call = {"functionCall": {"name": "upload", "args": {"fileData": 1, "tools": {"saw": 1}}}}
    assert not vet({"contents": [{"parts": [call]}], "cachedContent": None})
    assert vet({"tools": [{"googleSearch": {}}]})


def test_a_reply_is_complete_with_its_end_and_its_counts():
    tally = ReplyTally("gemini-3-flash", searches=True)
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "thoughtsTokenCount": 7}
    list(tally.see({"response": {"candidates": [{}], "usageMetadata": counts}}))
    assert not tally.complete
    end = {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["a", "b"]}}
    counts |= {"candidatesTokenCount": 10, "toolUsePromptTokenCount": 5}
    [used] = tally.see({"response": {"candidates": [end], "usageMetadata": counts}})
    assert (used.input, used.cache_read, used.output, used.web_searches) == (65, 40, 17, 2)
    assert used.model == "gemini-3.5-flash" and tally.complete


def test_a_login_pays_by_its_own_project_and_its_account_cannot_be_changed():
    api = model_api.api_for(Settings())
    account = api.admit(post("/v1internal:onboardUser")).tally
    account.see({"response": {"cloudaicompanionProject": {"id": "mine"}}})
    api.admit(post("/v1internal:streamGenerateContent"))
    api.admit(post("/v1internal:loadCodeAssist")).tally.see({"cloudaicompanionProject": "another"})
    passage = api.admit(post("/v1internal:generateContent", project="another", model="m"))
    assert passage.url == "https://cloudcode-pa.googleapis.com/v1internal:generateContent"
    assert passage.body == {"project": "mine", "model": "m"}
    for method in ("onboardUser", "setCodeAssistGlobalUserSetting", "recordCodeAssistMetrics"):
        with pytest.raises(Forbidden):
            api.admit(post(f"/v1internal:{method}"))


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "GOOGLE_API_KEY"),
        ({"GEMINI_FORCE_ENCRYPTED_FILE_STORAGE": "true"}, "encrypted"),
        ({"GOOGLE_APPLICATION_CREDENTIALS": "key.json"}, "GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_credentials_that_cannot_stay_outside_are_named(tmp_path, env, named):
    settings = Settings(env={**env, "GEMINI_CLI_HOME": str(tmp_path)})
    assert named in model_api.confinement_problem(settings)


def test_every_name_that_dotenv_would_set_is_found():
    lines = "\ufeffA=1\rexport\tB : 2\u2028C\n=3\n# D=4\n"
    assert launch.assigned_names(lines) == ["A", "B", "C"]

"""A night with something in every view of the page, staged on a scratch daemon."""

import contextlib
import json

from tests.e2e.page import Agent
from tests.harness import until


def spend(agent, model, tokens):
    """Has the agent's transcript say that it used this much."""
    transcript = agent.desk.user_home / f"{agent.base['session_id']}.jsonl"
    usage = {"input_tokens": tokens * 9, "output_tokens": tokens}
    message = {"id": agent.base["session_id"], "model": model, "usage": usage}
    transcript.write_text(json.dumps({"type": "assistant", "message": message}) + "\n")
    agent.base["transcript_path"] = str(transcript)


@contextlib.contextmanager
def lively_night(desk):
    """Starts the daemon. While it is entered, a command and a question wait for the owner."""
    script = {"cwd": str(desk.project), "sandbox": False}
    jobs = {
        "audit": {"every": "6h", "run": "echo '2 advisories in lodash'; exit 3", **script},
        "nightly-tests": {"cron": "0 3 1 1 *", "run": "echo '412 passed'", **script},
    }
    desk.configure(jobs=jobs, budget={"daily_usd": 25}, flags={"stall": "shadow"}).start()
    desk.post("/desk/away")
    tasks = ("Fix the upload tests", "Round prices once", "Upgrade Django", "Write the changelog")
    agents = [Agent(desk, f"session-{number}") for number in range(len(tasks))]
    for number, (agent, task) in enumerate(zip(agents, tasks, strict=True), 1):
        spend(agent, "claude-sonnet-4-5", 20_000 * number)
        agent.report("UserPromptSubmit", prompt=task)
        call = {"tool_name": "Bash", "tool_input": {"command": "ls src"}, "tool_use_id": "1"}
        agent.report("PreToolUse", **call)
        agent.report("PostToolUse", **call, tool_response={})
    desk.post("/desk/away")
    pusher, asker, failing, done = agents
    failing.report("StopFailure", error="authentication_failed")
    done.report("Stop", last_assistant_message="I added **3 entries**. Want me to open a PR?")
    desk.decide(desk.ask("npm publish"), allow=False, reason="Not before the review")
    for job in jobs:
        desk.post(f"/jobs/{job}/run")
    options = [{"label": "Half up", "description": "As on the invoice"}, {"label": "Half even"}]
    question = {"question": "How should prices be rounded?", "options": options}
    push = {"command": "git push origin fix-upload", "description": "Push the fix for review"}
    with contextlib.closing(pusher.request("Bash", **push)):
        desk.wait_pending()
        with contextlib.closing(asker.request("AskUserQuestion", questions=[question])):
            until(lambda: len(desk.pending()) == 2 and len(desk.events("run.ended")) >= 2, 60)
            yield agents

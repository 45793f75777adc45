"""Input that is too large or too involved costs the daemon little."""

import pytest


@pytest.mark.needs("prlimit")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_processor_time(desk):
    desk.command = ["prlimit", f"--data={512 * 2**20}", "--cpu=30", *desk.command]
    desk.start()
    announced = {"Content-Length": str(2**40)}
    for path in ("/approvals", "/hooks/claude-code"):
        assert desk.http("POST", path, b"{", headers=announced)[0] == 400
        assert desk.http("POST", path, b'{"a":' * 50_000)[0] == 400
    for command in (
        "(" * 15_000 + "ls" + ")" * 15_000,
        "echo " + "{a,b}" * 40,
        "cat " + "<<E " * 5000,
        "ls;" * 10_000,
        "a=x;" + "a=$a$a$a$a;" * 40 + "cat $a",
        "for a in 1 2 3 4 5 6 7 8 9; do " * 12 + "ls" + "; done" * 12,
        "sed '" + "s/[" * 600 + "' x",
        "TOKEN_" * 40_000,
    ):
        asked = desk.ask(command)
        assert asked["status"] == "pending" and "policy failed" not in asked["why"], command[:40]
    assert desk.ask("ls")["status"] == "allowed"

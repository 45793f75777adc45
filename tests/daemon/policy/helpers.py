from bridges.agents.claude_code.calls import to_call as claude_call
from bridges.agents.codex.calls import to_call as codex_call
from bridges.agents.gemini_cli.calls import to_call as gemini_call

PROJECT = "/home/user/repo"


def _translated_by(to_call):
    def call(tool, cwd=PROJECT, /, **given):
        return to_call({"tool_name": tool, "tool_input": given, "cwd": str(cwd)})

    return call


claude, codex, gemini = map(_translated_by, (claude_call, codex_call, gemini_call))


def level(verdict):
    """One word for how strict a verdict is."""
    if verdict.verdict != "ask":
        return verdict.verdict
    return "firm" if verdict.firm else "risky" if verdict.risky else "ask"


def plant(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root

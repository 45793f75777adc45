"""Whether tonight's runs will be confined. It blocks briefly."""

from daemon.agents.outlook import outlook
from daemon.plugin import AgentRunner, Context, Local, Refusal
from sentinels.night.views import CheckResult


def check(context: Context) -> list[CheckResult]:
    if context.config.flags.get("loop") != "on":
        return []
    try:
        wanted = Local(context.home).settings("loop").confine
    except Refusal as refusal:
        return [CheckResult(name="Confinement", state="unknown", detail=str(refusal))]
    return [
        CheckResult(
            name="Confinement",
            state="unknown" if line.fix else "ok",
            detail=f"{line.detail}. Fix: {line.fix}" if line.fix else line.detail,
        )
        for line in outlook(wanted, context.sandbox.obstacle(), context.providers(AgentRunner))
    ]

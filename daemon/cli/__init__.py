"""The `nightdesk` command. Each command's module is imported only when it is the one to run."""

import gc
import os
import sys

from daemon import __version__
from daemon.base.errors import Invalid, Refusal, Unreachable

# By name: "module:object" within this package, and the line for `--help`.
COMMANDS = {
    "run": ("run:run", "Run the daemon in the foreground."),
    "init": ("init:init", "Pair your phone, and choose a policy and a budget."),
    "attach": ("attach:attach", "Add nightdesk's hooks to an agent's settings."),
    "detach": ("attach:detach", "Remove nightdesk's hooks from an agent's settings."),
    "doctor": ("doctor:doctor", "Check the whole set-up, and say how to fix what is wrong."),
    "config": ("config:app", "Check the config."),
    "service": ("service:app", "Install nightdesk as a service."),
    "status": ("status:status", "Show what is going on."),
    "agents": ("accounts:agents", "List the conversations, and what each is doing."),
    "show": ("accounts:show", "Show what a conversation was asked, did and answered."),
    "pending": ("approvals:pending", "Show what waits for you."),
    "approve": ("approvals:approve", "Allow a call, or answer a question."),
    "deny": ("approvals:deny", "Deny a call."),
    "later": (
        "approvals:later",
        "Put a call or question off: the agent goes on, and you can still answer.",
    ),
    "ask": ("approvals:ask", "Ask the owner and wait. Exit 0 if allowed, 1 if not."),
    "notify": ("status:notify", "Send the owner a notice."),
    "away": ("status:away", "Send approvals at once, and hold risky calls in every mode."),
    "back": ("status:back", "Give the terminal time to answer first."),
    "pause": ("status:pause", "Start no work and hold every call."),
    "resume": ("status:resume", "End the pause."),
    "stop": ("status:stop", "Stop a conversation at its next call."),
    "tell": ("status:tell", "Write to a conversation's agent."),
    "changes": ("undo:changes", "Show what a conversation has changed."),
    "undo": ("undo:undo", "Take back a conversation's changes, or go back to a checkpoint."),
    "checkpoints": ("undo:checkpoints", "List a project's checkpoints."),
    "flags": ("flags:flags", "Show the flags, and each sentinel's record."),
    "flag": ("flags:flag", "Set a flag to off, shadow or on."),
    "tail": ("events:tail", "Follow the events."),
    "export": ("export:export", "Write a conversation or a time span as Markdown or JSON."),
    "replay": ("replay:replay", "Show what a sentinel would have said."),
    "policy": ("policy:app", "Explain verdicts, and list, suggest or remove rules."),
    "jobs": ("jobs:app", "List, add and steer jobs."),
    "cost": ("cost:app", "Show spend and ceilings."),
    "token": ("tokens:app", "Give an agent or a machine a token of its own."),
    "backup": ("backup:backup", "Copy the database, also while the daemon runs."),
}


def main() -> None:
    try:
        sys.exit(_dispatch(sys.argv[1:]))
    except Refusal as refusal:
        from daemon.cli.output import complain

        complain(str(refusal))
        sys.exit(_exit_status(refusal))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python must not complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        sys.exit(f"nightdesk: {error}")


def _exit_status(refusal: Refusal) -> int:
    if isinstance(refusal, Unreachable):
        return 3
    if isinstance(refusal, Invalid) or refusal.status == 400:
        return 2
    return 1


def _dispatch(words: list[str]) -> int:
    if words == ["run"]:
        # There is nothing to parse, and the daemon would carry the parser for as long as it lives.
        gc.disable()  # until it is ready: nearly all that a start builds is there to stay
        from daemon.cli.run import run

        run()
        return 0

    import cyclopts

    app = cyclopts.App(
        name="nightdesk",
        help="Keeps watch over coding agents while you are away.",
        version=__version__,
        default_parameter=cyclopts.Parameter(negative=()),
    )
    table = {name: (f"daemon.cli.{target}", text) for name, (target, text) in COMMANDS.items()}
    if words and words[0] in table:
        # One of the core's commands starts sooner without the plug-ins' manifests.
        table = {words[0]: table[words[0]]}
    else:
        from daemon.config.manifest import discover

        for manifest in discover().values():
            for name, (target, text) in manifest.commands.items():
                table.setdefault(name, (f"{manifest.package}.{target}", text))
        app.register_install_completion_command()
    for name, (target, text) in table.items():
        app.command(target, name=name, help=text)
    try:
        status = app(words, exit_on_error=False, result_action="return_value")
    except cyclopts.CycloptsError:
        return 2
    return int(status or 0)

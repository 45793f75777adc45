"""Searches text that could not be understood for what must never slip through.

A mention proves nothing, so it never has a call refused. It has it held in every mode.
"""

import bisect
import os
import re
from collections.abc import Sequence

from daemon.base import attachments
from daemon.base.calls import plain_path
from daemon.config.rules import Kind, Rule
from daemon.policy import work
from daemon.policy.concerns import Concerns
from daemon.policy.scope import Scope

# nightdesk's home and token, and those of its commands that decide or change something.
_DECIDING = re.compile(
    r"\.nightdesk(?![\w-])|NIGHTDESK_HOME|owner\.token|(?:\bnightdesk|-m\W*daemon)\W+"
    r"(?:approve|deny|flag|attach|detach|init|token|policy|jobs|loop|service|back|resume|open|cost"
    r"|run|undo)\b"
)
_PATH_WORD = re.compile(r"[\w.~/@+…-]+")


def check_mentions(text: str, scope: Scope, concerns: Concerns) -> None:
    if not text:
        return
    rules = (*scope.deny.commands, *scope.ask.commands)
    concerns.work.spend(
        len(text) * (4 + len(scope.denied_paths) // 4) // 8 + 100 * len(scope.denied_paths)
    )
    plain = re.sub(r"""['"\\]""", "", text)  # to a shell, `night"desk"` is one word
    hooks = {name.removeprefix("~/") for name in scope.protected}
    if (
        _DECIDING.search(plain)
        or scope.desk_home in _without_own_attachments(plain, scope)
        or re.search(rf"(?<![\w.]){scope.port}\b", plain)
        or any(name in plain for name in hooks)
    ):
        concerns.add_known(
            "firm", "it mentions nightdesk's files, commands or port, or an agent's hooks"
        )
    for path in scope.denied_paths:
        name = re.escape(os.path.basename(path))
        if path != scope.project and re.search(rf"(?<![\w.]){name}(?![\w.])", plain):
            concerns.add_for_owner("firm", f"you denied a call on {path} earlier in this turn")
    for rule in (*scope.deny.hosts, *scope.ask.hosts):
        if "://" in plain and rule.words[0].rpartition("*")[2] in plain.lower():
            concerns.add_for_owner("firm", f"it may fetch what your rule is about: {rule.text}")
    if rules:
        _check_mentioned_commands(plain, rules, concerns)
    if rules and concerns.runs_unseen_code:  # as in `x=make; $x`, and in zsh's `*(e:make:)`
        _check_mentioned_commands(re.sub("[=:+]", " ", plain), rules, concerns)


def _without_own_attachments(text: str, scope: Scope) -> str:
    """Only a file that is named in full counts as one, so no `..` leads on from its folder."""
    folder = f"{scope.desk_home}-work/{attachments.FOLDER}/{scope.holder}/"
    if not scope.holder or folder not in text:
        return text
    return re.sub(rf"{re.escape(folder)}\w[\w.-]*+(?!/)", "", text)


def check_mentioned_paths(text: str, cwd: str, scope: Scope, concerns: Concerns) -> None:
    """For `confined`, under which nobody is asked about code that may open these files."""
    kinds: tuple[Kind, ...] = ("Read", "Write")
    ruled = [(rules, kind) for rules in (scope.deny, scope.ask) for kind in kinds]
    hints = {hint.rpartition("/")[2] for rules, kind in ruled for hint in rules.hints(kind)}
    if not hints:
        return
    concerns.work.spend(len(text) * (2 + len(hints)) // 8)
    for word in dict.fromkeys(_PATH_WORD.findall(text)):
        # A bare word, such as `private`, is more often code than a path.
        if not (re.search("[./]", word) and any(hint in word for hint in hints)):
            continue
        expanded = scope.home + word[1:] if word.startswith("~/") else word
        # After a variable, as in "$root/private/a", the rest is taken for a path in the project.
        paths = {plain_path(cwd, expanded), plain_path(scope.project, word.rpartition("…/")[2])}
        for rules, kind in ruled:
            concerns.work.spend(work.WORD + rules.cost(kind) * (2 + len(word) // 100))
            if rule := next((r for path in paths for r in rules.on_path(kind, path)), None):
                concerns.add_for_owner("firm", f"it may reach what your rule is about: {rule.text}")
                return


def _check_mentioned_commands(text: str, rules: Sequence[Rule], concerns: Concerns) -> None:
    tokens = list(re.finditer(r"[^\s;&|()`$<>{},\[\]]+", text))
    words = [token[0] for token in tokens]
    ends = [token.end() for token in tokens]
    for rule in rules:
        concerns.work.spend(2 * len(words))
        for at in (at for at, word in enumerate(words) if rule.is_about(word)):
            # A command goes on to the end of its line, or over a few lines of a list.
            words_to_line_end = bisect.bisect(ends, (text + "\n").find("\n", ends[at]))
            following = words[at : max(at + 20, words_to_line_end)]
            concerns.work.spend(4 * len(following) + len(text) // 100)
            if rule.catches(following, anywhere=True):
                concerns.add_for_owner("firm", f"it may run what your rule is about: {rule.text}")
                break

"""Finds rules that do not do what they look like, and says why.

`overreach` is for a stored rule from a card, and `flaw` for an entry of the config.
"""

import re
import shlex

from daemon.config import spelling
from daemon.config.rules import Rule, kind_of, parse_rule, parse_rules
from daemon.policy.concerns import Concerns
from daemon.policy.programs import find_program, program_name
from daemon.policy.rule_set import RuleSet
from daemon.policy.scope import UNKNOWN_HOME, Scope
from daemon.policy.shell.values import Site
from daemon.policy.tools import runs_anything
from daemon.policy.work import FULL, Work

_UNSEEN = "what it runs comes from its input, which a rule cannot spell out"


def is_too_wide(rule: Rule) -> bool:
    """Its `*`, or its tool, stands for any code or for far more than a profile allows."""
    if rule.kind == "Tool":
        return not rule.detail and runs_anything(rule.words[0])
    if rule.kind != "Shell" or not rule.open_ended:
        return False
    program = find_program(" ".join([program_name(rule.words[0]), *rule.words[1:-1]]))
    return program is not None and (program.wraps is not None or program.level == "risky")


def overreach(text: str) -> str:
    """Why a rule that a card offered allows more than it appears to; empty if it does not."""
    try:
        rule = parse_rule(text)
    except ValueError as error:
        return str(error)
    if is_too_wide(rule):
        return "it stands for far more than the call that it was made for"
    return _UNSEEN if _hides_what_runs(rule) else ""


def _hides_what_runs(rule: Rule) -> bool:
    """Judge the rule's own words as a command, in a made-up project with no rules."""
    from daemon.policy.shell.walk import ScriptWalk  # the parser is not needed to start serving

    if rule.kind != "Shell" or any("*" in word for word in rule.words):
        return False
    none = RuleSet((), UNKNOWN_HOME, (), strict=False)
    nowhere = Scope(
        project="/project",
        remote=True,
        home=UNKNOWN_HOME,
        desk_home=f"{UNKNOWN_HOME}/.nightdesk",
        port=0,
        protected=(),
        profile="read",
        relaxed=frozenset(),
        allow=none,
        ask=none,
        deny=none,
    )
    concerns = Concerns(Work(FULL))
    ScriptWalk(nowhere, concerns).script(shlex.join(rule.words), Site(nowhere.project))
    return any(concern.unspellable for concern in concerns.items)


def flaw(text: str, verdict: str) -> str:
    """Why an entry of the config's `allow`, `ask` or `deny` list has no effect; or nothing."""
    causes = (_flaw(rule, allowing=verdict == "allow") for rule in parse_rules(text))
    return next(filter(None, causes), "")


def _flaw(rule: Rule, *, allowing: bool) -> str:
    first = rule.words[0]
    if first.startswith("!"):
        return "a rule cannot be negated; `deny` beats `ask`, which beats `allow`"
    if rule.kind in ("Read", "Write"):
        return _path_flaw(first)
    if rule.kind == "Fetch":
        is_host = re.fullmatch(r"[\w.*?:-]+", first)
        is_port_and_path = re.fullmatch(r"(?::[\d*]+)?(?:/[^?#]*)?", rule.detail)
        return (
            ""
            if is_host and is_port_and_path
            else "it names no host, such as example.com or *.example.com"
        )
    if rule.kind == "Tool":
        if allowing and kind_of(first) == "Shell":
            return 'commands are allowed one by one, as in "npm run *", or all by "*"'
        return "a tool's name holds no blanks" if " " in first else ""
    if cause := _command_flaw(rule):
        return cause
    if allowing:
        return _UNSEEN if _hides_what_runs(rule) else ""
    return "" if rule.loose or rule.words[1:] else _missing_form(first)


def _missing_form(word: str) -> str:
    """A path or a host that stands alone is taken for a program."""
    if re.fullmatch(r"[\w*.-]+\.(?:com|org|net|io|dev|ai|internal|local|example)", word):
        return f"it is taken for a command; a host is written Fetch({word})"
    if re.fullmatch(r"(?:\*\*?/)?\.\w[^/]*|.*/|[\w.-]*\w/.*\*|\*\.(?!sh$)\w+", word):
        return (
            f"it is taken for a command; write Read({word}) or Write({word}) for files, "
            f"or Bash({word}) for programs"
        )
    return ""


def _path_flaw(path: str) -> str:
    if re.match(r"(?!\$\{?(?:HOME|PWD|\w*PROJECT_DIR)\b)\$[{A-Z]|%\w+%|~[^/]", path):
        return "only ~, $HOME and $PWD are filled in; write the path out"
    if re.search(r"\\(?! )|^\^|\$$|\|", path):
        return "a path is written with / and the wildcards * ? [ ], and is no regular expression"
    if re.match(r"\w+://", path):
        return "a path is written without a scheme, and an address as Fetch(HOST)"
    if re.search(r"/ +\*+$", path):
        return "the blank before its * is taken for part of a name"
    try:
        spelling.alternatives(path)
    except ValueError as error:
        return str(error)
    return ""


def _command_flaw(rule: Rule) -> str:
    first, *rest = rule.words
    if first.rstrip(":") in ("Read", "Write", "Edit", "Fetch", "WebFetch", "Tool", "Bash"):
        return f"write it with brackets, as {first.rstrip(':')}(…)"
    if re.match(
        r"(?:Read|Write|Edit|Fetch|WebFetch|Tool|Bash|domain):|https?://|[-#]|[$%]$", first
    ):
        return "it is taken for a command, and no program has that name"
    if re.search(r"[（）]", first) or "＊" in rest:
        return "it holds full-width punctuation; write ( ) and * in ASCII"
    if rule.text.startswith(('["', "['")):
        return 'a command is written as it is typed, such as "git push *", and not as a list'
    if "," in first or re.search(r"\{[^{}]*,[^{}]*\}", spelling.blot_quotes(rule.text)):
        return "it lists several commands; give each its own rule"
    if rest and first.istitle() and not find_program(first) and find_program(first.lower()):
        return f"capitals count, and the program is called {first.lower()}"
    if " " in first and "/" not in first:
        return "its quotes make one program's name of several words"
    ends_in_dots = bool(rest) and rest[-1] in (".*", "...", "…")
    if first.startswith("^") or re.fullmatch(r"\w+\.\*", first) or ends_in_dots:
        return "the wildcard for further arguments is a lone *; a rule is no regular expression"
    if any(re.match(r"\$(?!\{?HOME\b)[{A-Za-z_]", word) for word in rule.words):
        return "a rule is matched after variables are filled in; write the value, or *"
    if "#" in rest:
        return "its # is taken for an argument; a comment goes outside the quotes"
    return ""

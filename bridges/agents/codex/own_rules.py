"""Codex's .rules files: what the owner's allow, and whether any may ask or forbid."""

import ast
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridges.agents.codex.settings import SYSTEM_FOLDER
from daemon.base.files import read_text

MOST_SPELLINGS = 256  # of one rule, whose words may each be a list of alternatives

_QUOTING = re.compile(r"""\\\n|["'\\]""")
_PLAIN_WORD = re.compile(r"[\w./@:=+-]+")  # any other could be taken for a wildcard or a list


def allowed_prefixes(path: Path) -> Iterator[str]:
    """The file is a Starlark program. It is never run, so only rules written out in full count."""
    try:
        statements = ast.parse(read_text(path)).body
    except (SyntaxError, MemoryError) as error:
        raise ValueError(str(error)) from None
    for statement in statements:
        match _prefix_rule(statement):
            case {"decision": "allow", "pattern": [_, *_] as pattern}:
                choices = [word if isinstance(word, list) else [word] for word in pattern]
                for words in itertools.islice(itertools.product(*choices), MOST_SPELLINGS):
                    if all(isinstance(word, str) and _PLAIN_WORD.fullmatch(word) for word in words):
                        yield " ".join([*words, "*"])


def _prefix_rule(statement: ast.stmt) -> dict[str | None, Any]:
    """Its arguments; none for any other statement."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), [], keywords)):
            try:
                given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
            except (ValueError, TypeError):
                return {}
            return {} if None in given else {"decision": "allow", **given}
    return {}


def may_decide(folder: Path, project: str, command: str, *decisions: str) -> bool:
    """Whether one of Codex's own rules may decide so about the command: its hooks do not say."""
    above = (Path(project), *Path(project).parents)
    places = [folder, SYSTEM_FOLDER, *(place / ".codex" for place in above)]
    try:
        files = [file for place in places for file in place.glob("rules/*.rules") if file.is_file()]
        return any(_may_decide(file.read_text(), command, decisions) for file in files)
    except (OSError, ValueError, SyntaxError, MemoryError, RecursionError):
        return True


def _may_decide(rules: str, command: str, decisions: tuple[str, ...]) -> bool:
    """A rule is ruled out only by a word of its pattern that is nowhere in the command."""
    if not re.search(f"""["']({"|".join(decisions)})["']""", rules):
        return False
    unquoted = _QUOTING.sub("", command)
    for statement in ast.parse(rules).body:
        match _prefix_rule(statement):
            case {"decision": decision} if decision not in decisions:
                continue
            case {"pattern": list(pattern)}:
                choices = (word if isinstance(word, list) else [word] for word in pattern)
                if not all(any(_is_in(word, unquoted) for word in words) for words in choices):
                    continue
        return True
    return False


def _is_in(word: object, unquoted: str) -> bool:
    return _QUOTING.sub("", str(word)) in unquoted


READERS = {"rules/*.rules": allowed_prefixes}

"""Whether a command that is only partly known may turn out to be one that a rule is about.

Other profiles ask about every such command. `confined` asks only where the owner has such a rule.
"""

import glob
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from daemon.config.rules import Rule
from daemon.policy.shell.values import UNKNOWN, Arg


def may_become(args: Sequence[Arg], rule: Rule) -> bool:
    program, *rest = args
    name = os.path.basename(rule.words[0])
    if not (rule.is_about(program.text) or _may_be(program, name, only_name=True)):
        return False
    if program.splits and program.text.endswith(UNKNOWN.text):
        return True  # it may hold a whole command line
    wanted = [word for word in rule.words[1:] if word != "*" and not word.startswith("-")]
    guess = [rule.words[0]]
    for arg in rest:
        guess += [word for word in wanted if _may_be(arg, word)] or [arg.text]
    return rule.catches(guess, anywhere=False)


def may_hide_options(args: Sequence[Arg], rule: Rule) -> bool:
    """As `rm $(echo -rf) x` does. So may any `xargs rm`, so this is only cause to look closer."""
    has_options = any(word.startswith("-") for word in rule.words)
    return has_options and rule.is_about(args[0].text) and any(arg.unknown for arg in args)


def _may_be(arg: Arg, word: str, *, only_name: bool = False) -> bool:
    text = os.path.basename(arg.text) if only_name else arg.text
    if arg.unknown:
        start, *_, end = text.split(UNKNOWN.text) if UNKNOWN.text in text else (text, "", text)
        return word.startswith(start) and word.endswith(end)
    # A pattern among the operands stands for files, and `git add *` is no push.
    is_pattern = only_name and arg.pattern and glob.has_magic(text)
    return is_pattern and fnmatchcase(word, text[:255])

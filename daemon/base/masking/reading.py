"""Decides how much of a secret's place may be hidden, so that no code is hidden with it.

`PASSWORD='a&reboot'` is one value, but `echo 'PASSWORD='a&reboot #'` and
`eval PASSWORD='a&reboot'` run a program. A value of several pieces is therefore hidden whole only
where its quotes are sure to hold. In doubt, the pieces that could be a command stay in sight.

Each question about the text costs one pass over it, and is asked only when a value needs it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from daemon.base.masking.words import (
    PIECE,
    PROGRAMS,
    Span,
    any_word,
    is_path,
    is_random,
    reads_as_command,
)

# shell: it may be run as it stands. lines: code or output, of which each line is read alone.
# prose: nobody runs it, and an apostrophe is no quote.
Kind = Literal["shell", "lines", "prose"]

_SHELLS = "sh bash zsh dash ksh fish"
_WRAPPERS = "sudo doas env exec eval source xargs time timeout nice nohup command watch"

# The patterns below are compiled when first used: few texts need them, and compiling them on
# import would slow down the start of every command.

_QUOTING = r"""(?sx) '[^']*+' | "(?:[^"\\]++|\\.)*+" | \\.
    | \#(?:(?<![^\n].)|(?<=\n[ ].))(?<!\\\n.)[^\n]*+   # a line that is a comment
    | \$' | ' | "   # a quote whose end is not known
"""
_QUOTING_IN_LINE = r"""'[^'\n]*+'|"(?:[^"\\\n]++|\\.)*+"|\\.|\$?'.*|".*"""
# From a word that may hand a string to a shell, to the end of its line.
_EVALUATES = (
    any_word(f"{_SHELLS} eval ssh su watch trap alias tmux xargs parallel system( exec( popen(")
    + r"(?:(?<=\()|(?![\w.-])).*"
)
# A command that destroys what it is given, with its arguments.
_DESTROYS = (
    any_word("rm rmdir mv shred unlink chmod chown kill pkill killall dropdb truncate delete")
    + r" (?:[^\n;|&\\]++|\\[\s\S])*+"
)
# A wrapper with options, up to the first letter of what it may run.
_WRAPS = any_word(_WRAPPERS) + r"(?: ++-[^\s;|&]*+)++(?: ++\w++:)? ++[^\s;|&]"
_AS_COMMAND = r"""[ \t]{0,40}+["']?\$\{?(\w++)(?! *+[=,.]|->)"""
# Each captures the name of a variable that is run: as a command, by a wrapper, or from code.
_RUNS_VARIABLE = (
    r"[\n;|&(`{]" + _AS_COMMAND,
    any_word(f"{_SHELLS} {_WRAPPERS} then do else -c") + " " + _AS_COMMAND,
    r"\((?:(?<=system.)|(?<=eval.)|(?<=exec.)|(?<=[pP]open.)|(?<=\.run.)|(?<=execSync.))"
    r"(?:os\.environ\[.)?(\w++)",
)
_VARIABLE = r"\$\{?(\w+)"
_COPIED_VARIABLE = r"""\b(\w++)=["']?\$\{?(\w+)"""
_RUNS_THE_NEXT_WORD = "|".join(f"{_SHELLS} {_WRAPPERS} python3? node if then do else !".split())
# Where a command starts, then its assignments and wrappers, and then the captured program.
_PROGRAM = rf"""(?x)
    (?:\n(?<!\\\n)[+-]?|;|\||&|`|\{{[ ]|\((?<!\w\()|-c[ ]|"command":[ ]|system\()[ \t]*+
    (?: \w++=(?:[^\s;|&(`'"]++|'[^'\n]*+'|"[^"\n]*+")*+[ ]++
      | (?:{_RUNS_THE_NEXT_WORD})(?:[ ]++(?:-[ug][ ]\w++|[-0-9][\w.-]*+))*+[ ]++
      | ssh[ ]++[\w@.-]++[ ]++
    ){{0,8}}+
    ["']?([\w./~-]++)"""
# A tool whose next words say what it does, with up to two of those words.
_SUBCOMMANDS = (
    any_word(
        "git make just npm npx pnpm yarn bun cargo go php rake rails manage.py docker kubectl helm "
        "terraform aws gcloud az systemctl DROP drop TABLE FROM -D"
    )
    + r"(?: ++-[\w-]++){0,8}+(?: ++\w[\w.:-]*+){1,2}"
)
_LONGEST_NESTING = 2000  # how far into a string inner quotes are still counted


class _Stretches:
    """Parts of a text that do not overlap, in their order."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = list(spans)
        self._starts = [start for start, _ in self._spans]

    def around(self, position: int) -> Span | None:
        index = bisect_right(self._starts, position) - 1
        return self._spans[index] if index >= 0 and position < self._spans[index][1] else None


class Reading:
    """One text that is being masked, and how a shell would read it.

    The finders propose a value's place, and `maskable` says which parts of it may be covered.
    """

    def __init__(self, text: str, kind: Kind, *, on_card: bool = False) -> None:
        self.text = text
        self.kind = kind
        self.on_card = on_card  # a person decides on a call by reading it
        self._first_positions: dict[str, int] = {}
        # In lower case, with every position where it was: `str.lower` can change a text's length.
        self.folded = text.encode("ascii", "replace").lower().decode()

    def maskable(self, start: int, end: int, *, quote: str = "", name: str = "") -> list[Span]:
        """What to mask of a value. `quote` stands before it, and `name` is its variable's."""
        value = self.text[start:end]
        if not value or is_path(value):
            return []
        # One plain word cannot hold a command, but it may itself be what is run or deleted.
        if PIECE.fullmatch(value) and "{" not in value:  # braces may expand to several words
            shown = not is_random(value) and (
                value in PROGRAMS or self._is_run(name) or self._is_target(start - len(quote))
            )
            return [] if shown else [(start, end)]
        pieces = [piece.span() for piece in PIECE.finditer(self.text, start, end)]
        if reads_as_command(value) or self._is_run(name) or self._is_target(start - len(quote)):
            return [span for span in pieces if self._is_noise(*span)]
        # Within backticks, the next one ends the command whatever quotes are open.
        if "`" in value and self._first_position("`") < start:
            return [span for span in pieces if self._is_noise(*span)]
        if self._is_data(start, end, quote):
            return [span for span in pieces if quote == "'" or not self._is_variable(*span)]
        return [span for span in pieces if self._is_no_command(*span, first=span[0] == start)]

    def _is_data(self, start: int, end: int, quote: str) -> bool:
        """Whether all of this stretch is sure to be data to the shell that gets the text."""
        if self.kind == "prose":
            return True
        string = self._strings.around(start)
        if string is None or string[0] == start or end >= string[1]:
            return False
        if quote and quote != self.text[string[0]]:
            # Quotes within quotes: the inner one must open a string of the inner language.
            near = start - string[0] < _LONGEST_NESTING
            return near and self.text.count(quote, string[0], start) % 2 == 1
        return not self._evaluated_lines.around(start)

    def says_what_runs(self, start: int, end: int) -> bool:
        """Whether this stretch names the program, or else, as a word, what a program is to do."""
        program = self._programs.around(start)
        if not is_random(self.text[start:end]):  # a word may be a program, a verb or a target
            if self.text[start - 1 : start] in ("'", '"'):
                return bool(program and self.kind == "shell") or self._is_target(start - 1)
            return bool(program or self._subcommands.around(start)) or self._is_target(start)
        # A random value stays in sight only as the name of a program.
        if program is None or self.text.startswith(("./", "../", "~/"), program[0]):
            return program is not None
        # A line of a file or of a here-document often begins with data, and so does `s|a|b|`.
        is_data = self._strings.around(start) and not self._evaluated_lines.around(start)
        return self.kind == "shell" and not is_data and start < self._first_position("<<")

    def _is_noise(self, start: int, end: int) -> bool:
        """A piece that tells a reader nothing, even if it is part of a command."""
        piece = self.text[start:end]
        is_name = any(sign in piece for sign in "/{") or self.text.startswith("(", end)
        return not is_name and not piece.startswith("-") and is_random(piece)

    def _is_variable(self, start: int, end: int) -> bool:
        """Whether the piece is the name in `$NAME` or `${name}`."""
        piece = self.text[start:end]
        named = piece.startswith("{") or (piece.isupper() and not is_random(piece))
        return named and self.text[start - 1] == "$"

    def _is_no_command(self, start: int, end: int, *, first: bool) -> bool:
        """For a piece of a value whose quotes may not hold."""
        if first:
            return not self.text.startswith("(", end)
        piece = self.text[start:end]
        before = self.text[start - 1]
        # After a `$` or an escaped sign, the same word goes on, and no command begins.
        if before == "$" or self.text[start - 2] == "\\":
            return not before.isspace() and not self._is_variable(start, end)
        if before == "&" and piece.isalnum() and not piece.islower():
            return piece.lower() not in PROGRAMS  # some file systems ignore case
        return self._is_noise(start, end)

    def _is_target(self, start: int) -> bool:
        """Whether a word begins here that is deleted or run, as in `rm -- --token data`."""
        if self.text[start - 1 : start] != " ":
            return False
        return bool(self._destroying_commands.around(start) or self._wrapper_options.around(start))

    def _first_position(self, sign: str) -> int:
        """Where the sign first stands; the text's length if it does not."""
        if sign not in self._first_positions:
            self._first_positions[sign] = len(self.text.partition(sign)[0])
        return self._first_positions[sign]

    def _is_run(self, name: str) -> bool:
        return bool(name) and name in self._run_variables

    @cached_property
    def _strings(self) -> _Stretches:
        """The quoted strings, as far as a simple reading of them is sure to be the shell's."""
        text = self.text
        if self.kind == "lines":
            found = re.finditer(_QUOTING_IN_LINE, text)
            return _Stretches(one.span() for one in found if one[0][0] == one[0][-1] in "'\"")
        # A quote in a comment or a here-document opens nothing, and would seem to span lines.
        may_span_lines = "<<" not in text and "#" not in text
        spans = []
        for one in re.finditer(_QUOTING, text):
            string = one[0]
            if string[0] in "\\#":
                continue
            if string in ("'", '"', "$'") or ("\n" in string and not may_span_lines):
                break
            if string[0] == '"' and _ends_in_substitution(string):
                break
            spans.append(one.span())
        return _Stretches(spans)

    @cached_property
    def _evaluated_lines(self) -> _Stretches:
        """The lines that may hand a string to a shell, which then reads it without its quotes."""
        return _Stretches(
            (self.text.rfind("\n", 0, found.start()) + 1, found.end())
            for found in re.finditer(_EVALUATES, self.text)
        )

    @cached_property
    def _destroying_commands(self) -> _Stretches:
        return _Stretches(found.span() for found in re.finditer(_DESTROYS, self.text))

    @cached_property
    def _wrapper_options(self) -> _Stretches:
        return _Stretches(found.span() for found in re.finditer(_WRAPS, self.text))

    @cached_property
    def _subcommands(self) -> _Stretches:
        return _Stretches(found.span() for found in re.finditer(_SUBCOMMANDS, self.text))

    @cached_property
    def _programs(self) -> _Stretches:
        found = re.finditer(_PROGRAM, "\n" + self.text)
        return _Stretches((one.start(1) - 1, one.end(1) - 1) for one in found)

    @cached_property
    def _run_variables(self) -> set[str]:
        """The variables whose values the text goes on to run, or to delete."""
        text = self.text
        if "$" not in text and "(" not in text:
            return set()
        run = {name for pattern in _RUNS_VARIABLE for name in re.findall(pattern, "\n" + text)}
        if "$" in text:
            run.update(re.findall(_VARIABLE, " ".join(re.findall(_DESTROYS, text))))
        # After `B=$A`, running $B runs $A. Going backwards follows a whole chain of copies.
        for copy, source in reversed(re.findall(_COPIED_VARIABLE, text) if run else []):
            if copy in run:
                run.add(source)
        return run


def _ends_in_substitution(string: str) -> bool:
    """In `"$(echo "a")"`, the second quote closes nothing."""
    return (
        ("$(" in string and string.count("(") != string.count(")"))
        or ("${" in string and string.count("{") != string.count("}"))
        or string.count("`") % 2 == 1
    )

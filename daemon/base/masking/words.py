"""What a value looks like, wherever it stands: random, a path, or a command."""

import re

MASK = "[masked]"

Span = tuple[int, int]

# The characters that a mask may cover. A run of them is a piece.
PLAIN = r"""[^\s'"`$;|&<>()\\]"""
PIECE = re.compile(f"{PLAIN}+")

# A value as it is written after a name or a flag. The group that matched is the last one.
VALUE = rf"""(?:
      (?:[bBrRuUfeEN$@]?(?:'''|'))(?P<single>(?:[^'\n]++|'\\'')*+)'
    | (?:[bBrRuUf@]?(?:"{{3}}|"))(?P<double>(?:[^"\\\n]++|\\.)*+)"
    | \\++"(?P<escaped>[^"\\\n]*+)\\
    | (?:\\*+['"])?(?P<bare>
        {PLAIN}++(?:(?:\\[$&;|<>()!\#]|\$++|&(?![\w.\[\]-]{{1,40}}=)){PLAIN}++)*+
      )
)"""
# By the group of VALUE that matched, the quote around the value.
QUOTES = {"single": "'", "double": '"', "escaped": '"', "bare": ""}


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A value that is one of these is never masked, since it may be what a command runs.
PROGRAMS = word_set("""
    rm rmdir mv cp dd ln shred unlink truncate mkfs chmod chown kill killall pkill reboot shutdown
    halt poweroff systemctl crontab sudo su doas eval exec source sh bash zsh dash fish python
    python3 node perl ruby php curl wget nc ssh scp rsync git make npm npx yarn pnpm pip cargo
    docker kubectl helm terraform aws gcloud dropdb psql cat echo touch tee sed xargs
""")

# Digits and letters in turn; or the case changing faster than in camelCase; or a sign such as `!`
# right after a letter or digit.
_RANDOM = re.compile(
    r"""[0-9](?:[A-Za-z]++[0-9]++[A-Za-z]|(?<=[A-Za-z].)[A-Za-z]++[0-9]|[a-z]{1,2}[A-Z])
      | [A-Z](?<=[a-z].)[A-Z]*+[a-z]{1,2}[A-Z]++[a-z]{0,2}[A-Z0-9]
      | [!\#%^](?<=[A-Za-z0-9].)""",
    re.VERBOSE,
)
# A substitution or expansion, an option or a path after a blank, a separator, a call that runs
# code, or SQL that destroys.
_COMMAND = re.compile(
    r"""\$\( | `[^`]*+` | [<>]\( | \{[\w.]++\( | \#\{ | \{[^{},]*+,[^{}]*+\}
      | \s(?:--?[A-Za-z]|[.~]{0,2}/|[;|&<>]) | [;|&]\s | [;|&][.~]{0,2}/ | \$\{?IFS
      | (?:system|exec|eval|import__)\(
      | (?i:\b(?:drop|truncate|alter)\s++(?:table|database|schema)\b|\bdelete\s++from\b)""",
    re.VERBOSE,
)
_FIRST_WORDS = re.compile(r"(?:^!?|[;|&])([a-z0-9]++)(?![^\s;|&<>])")


def is_random(value: str) -> bool:
    """Whether it mixes its characters as no name of a program, a file or a variable does."""
    return _RANDOM.search(value) is not None


def is_path(value: str) -> bool:
    """A key in base64 may begin with a slash too, but it looks random."""
    return value.startswith(("./", "../", "~/")) or (
        value.startswith("/") and (value.islower() or not is_random(value))
    )


def reads_as_command(value: str) -> bool:
    return bool(_COMMAND.search(value)) or not PROGRAMS.isdisjoint(_FIRST_WORDS.findall(value))


def any_word(words: str, *, not_after: str = r"\w.-") -> str:
    """A pattern for one of these words, where it does not follow one of those characters.

    Each choice begins with a letter and looks back afterwards. That lets the engine skip to the
    places where one can start, which is several times as fast as a leading `\\b`. It does so only
    if this is the start of the whole pattern.
    """
    rests: dict[str, list[str]] = {}
    for word in words.split():
        rests.setdefault(word[0], []).append(re.escape(word[1:]))
    choices = (f"{first}(?<![{not_after}].)(?:{'|'.join(rest)})" for first, rest in rests.items())
    return f"(?:{'|'.join(choices)})"

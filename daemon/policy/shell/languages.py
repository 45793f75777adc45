"""Small languages inside arguments. Each test accepts only text that it is sure is harmless."""

import re
from collections.abc import Callable

from daemon.policy.concerns import Level
from daemon.policy.known import word_set

# A regular expression of sed's, up to the delimiter {0}. It accepts no delimiter between brackets,
# since different seds read that differently.
_BODY = r"(?:[^{0}\\\[\n]|\\.|\[\^?(?:\[:\w+:\]|[^\]\[{0}\n])+\])*+"
_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|/{_BODY.format('/')}/I?)"
_SUBSTITUTE = "|".join(
    rf"s{mark}{_BODY.format(mark)}{mark}(?:[^{mark}\\\n]|\\.)*+{mark}[gpiImM\d]*"
    for mark in map(re.escape, "/|#,:@!_")
)
# Commands that only print or edit the text. Those that read, write or run (r, w, e) are missing.
_SED = re.compile(
    rf"(?:[\s;}}]*+(?:{_ADDRESS}(?:\s*,\s*{_ADDRESS})?)?\s*!?\s*"
    rf"(?:\{{|(?:{_SUBSTITUTE}|y/[^/\\]*/[^/\\]*/|[pPdDnNgGhHxl=]|[qQ]\d*)(?=\s*(?:[;}}\n]|$))))*+[\s;}}]*"
)
# A string, or a regular expression in a place where its slash cannot be a division.
_AWK_LITERAL = re.compile(
    r'"(?:[^"\\\n]|\\.)*"'
    r'|(?:^|(?<=[~(,{};!&|\n]))\s*/(?:[^/\\"\[\n]|\\.|\[[^\]/"]+\])+/'
)
_AWK_UNSAFE = re.compile(r"system|getline|ENVIRON|ARGV|ARGC|SYMTAB|PROCINFO|@|\\\n")
_JQ_UNSAFE = re.compile(
    r"(?<![.\w])(?:env|strenv|envsubst|import|include|load\w*|eval|system)\b|(?<![.\w\"])ENV\b"
)
_SQL_CALL = re.compile(r"([\w\"'\]]+)\s*\(")
# The words that may stand before a bracket: harmless functions, and keywords.
_SQL_FUNCTIONS = word_set("""
    count sum avg min max lower upper length coalesce round now version date cast in and or not
    where from join on as over exists select table_info date_trunc extract abs nullif ifnull substr
    substring trim concat strftime datetime to_char string_agg array_agg group_concat json_extract
    row_number distinct filter using pg_size_pretty pg_database_size pg_total_relation_size
    current_database
""")
_SQL_READ = re.compile(
    r"\s*(?:select|show|describe|pragma\s+(?:table_info|integrity_check|quick_check)"
    r"|explain\s+(?:query\s+plan\s+)?select)\b[^;\\`]*;?\s*",
    re.I,
)
_SQL_LISTING = re.compile(r"(?:\.(?:tables|schema|indexes)|\\(?:l|d[tinvf]?\+?))(?: [\w.]+)?")
# What writes or locks, names a secret, opens a comment, or calls a function without brackets.
_SQL_UNSAFE = re.compile(
    r"\b(?:into|update|share)\b|passw|secret|token|shadow|authid|_key\b|apikey|\bmysql\s*\.|/\*|--"
    r"|credential|authentication|user_mapping|pg_subscription|global_priv"
    r"|#|create\s+user|conninfo|pg_hba"
    r"|[)\]]\s*\.|\.\s*\"?(?:lo_|pg_(?!stat_(?:activity|user)|tables|class|indexes))",
    re.I,
)
_TASK = r"(?:[\w.-]*:)?(?:{})(?:[:_.-][\w:.-]*)?"
_TESTING = re.compile(
    _TASK.format(
        "tests?|spec|unit|e2e|lint|check|typecheck|type-check|types|tsc|mypy|vet|clippy|build|compile"
        "|assemble|package|verify|validate|ci|cov|coverage|bench|all|help"
    )
)
_EDITING = re.compile(_TASK.format("fmt|format|fix|prettier") + "|.*[:_-](?:fix|write)")
_BEYOND_TESTING = re.compile(
    "prod|live|staging|remote|install|migrat|seed|docker|image|deploy|publish|[:_-]and[:_-]"
    "|clean|drop(?!down)|push|releas|upload|delet|destroy|purge|wipe|restore|prune|remov|^(?:db|jib):"
    r"|[:_.-](?:ship|promote|sync|send|tag|bump|down|kill|commit|merge)(?:$|[:_.-])"
)


def _is_harmless_awk(text: str) -> bool:
    if _AWK_UNSAFE.search(text):
        return False
    code = _AWK_LITERAL.sub(" 0 ", text)
    # A comment, or a quote that is left over, means that the literals were not read as awk would.
    if re.search(r'["#\\]', code):
        return False
    # Two slashes may be a regular expression that was missed. It could hide a quote, and with it
    # a pipe or a redirect.
    if code.count("/") > 1:
        if '"' in text and re.search("[>|]", text):
            return False
        if re.search(r"\bprintf?\b.*>", code, re.DOTALL):
            return False
    pipes = "|" in code.replace("||", "")
    return not pipes and not re.search(r"\bprintf?\b[^;{}]*>", code)


def _is_harmless_sql(text: str) -> bool:
    if _SQL_LISTING.fullmatch(text):
        return True
    statements = text.strip().removesuffix(";").split(";")
    calls = {name.lower() for name in _SQL_CALL.findall(text)}
    return (
        all(map(_SQL_READ.fullmatch, statements))
        and calls <= _SQL_FUNCTIONS
        and not _SQL_UNSAFE.search(text)
    )


def _like(pattern: str) -> Callable[[str], bool]:
    return lambda text: re.fullmatch(pattern, text, re.DOTALL) is not None


# By the role that the catalogue gives an argument, the test of its text.
HARMLESS: dict[str, Callable[[str], bool]] = {
    "sed": lambda text: len(text) < 2000 and _SED.fullmatch(text) is not None,
    "awk": lambda text: len(text) < 4000 and _is_harmless_awk(text),
    "jq": lambda text: not _JQ_UNSAFE.search(text),
    "sql": lambda text: len(text) < 4000 and _is_harmless_sql(text),
    "get": _like("GET|HEAD|get"),
    "mode": _like(r"[ugoa]*[-+]x|u\+[rwx]+|0?[67][045][045]"),
    "plugin": _like(r"\w[\w,-]*"),
    "inline": _like(r"(?!@|.*fileb?://).*"),
    "remote": _like(r"\w[\w-]*"),
    "repository": _like(r"[\w-]+/[\w.-]+"),
    "database": _like(r"\w[\w-]*"),
    "loopback": _like(r"localhost|127\.0\.0\.1"),
    "format": _like(r"(?!.*file).*"),
    "write-out": _like(r"(?!@|.*%output).*"),
    "shell-option": _like("pipefail|errexit|nounset"),
    "environment": _like(r"(?:py[\d.]*|lint|tests?|mypy|typing|docs|,)+"),
    "git-setting": _like(
        r"(?i:color\.\w+|advice\.\w+|core\.quotepath|core\.abbrev|diff\.renames|log\.date)=[\w-]*"
        r"|core\.pager=(?:cat)?"
    ),
    "psql-setting": _like(r"pager=off|(?:format|border|expanded|footer)=\w+"),
    "report": _like(r"[\w-]*(?::\w[\w-]*(?:[/.]\w[\w-]*)*)?"),
    "template": _like(
        r"(?:[^{]*\{\{ ?(?:json )?\.(?:State|NetworkSettings|Id|Name|Image|Created|Size"
        r"|RestartCount|Architecture|RepoTags|Config\.Image)(?:\.\w+)* ?\}\})+[^{]*"
    ),
    "header": _like(r"(?i:accept|content-type|x-github-api-version): ?[\w/.+*,;= -]*"),
}

# By the same roles, how a card names a text that failed its test. `{}` quotes a short one.
DOUBTS = {
    "sed": "a script that nightdesk cannot tell from one that writes files or runs commands",
    "awk": "a script that may write files, run commands or show the environment",
    "jq": "a filter that may show the environment or other files",
    "sql": "a statement that may change data or show secrets",
    "get": "the method {}, which may change data on the server",
    "mode": "the mode {}, which changes who may use the files",
    "plugin": "`{}`, which it may load as code",
    "inline": "`{}`, which may send a file's contents",
    "remote": "an address or a path in place of one of the repository's remotes",
    "repository": "a repository that may lie on another host",
    "database": "a database address that may lead to another machine",
    "loopback": "the host {}, which may be another machine",
    "format": "an output format that reads a file",
    "write-out": "an output format that reads or writes a file",
    "shell-option": "the option {}, which may change how it reads its commands",
    "environment": "the environment {}, which is not known to only test",
    "git-setting": "a setting that may change which programs it runs",
    "psql-setting": "a setting that may start another program",
    "report": "a place for its report that may lie outside the project",
    "template": "a format that may show a container's secrets",
    "header": "a header that may carry credentials or change what the request does",
}


def task_level(name: str) -> Level:
    """A task runner's task is trusted by its name alone."""
    if _BEYOND_TESTING.search(name):
        return "ask"
    if _EDITING.fullmatch(name) and "check" not in name:
        return "edit"
    return "test" if _TESTING.fullmatch(name) or _EDITING.fullmatch(name) else "ask"

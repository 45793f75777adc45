"""Secrets that have no name, but a place: in a URL, a header, SQL, or a program's arguments."""

import itertools
import re
from collections.abc import Iterator
from functools import cache

from daemon.base.masking.names import strength
from daemon.base.masking.reading import Reading
from daemon.base.masking.words import PLAIN, QUOTES, VALUE, Span, any_word, is_random

_USER = r"""["']?[\w.@\\-]{0,100}+"""
# For each program, what stands before the password among its arguments.
_ARGUMENTS = {
    "mysql mysqldump mysqlimport mariadb mariadb-dump 7z 7za rar unrar": r" -p",
    "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh": r" -p ?",
    "sshpass": r"(?<=sshpass) -p ?",
    "docker podman buildah skopeo helm oras az oc cf": r" login (?:[^\s]++ ){0,8}?-p[ =]?",
    "twine": r" -p ?",
    "redis-cli valkey-cli": r" (?:-a|AUTH|auth) ",
    "sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool": r" -P ?",
    "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd security": r" -w ",
    "ssh-keygen": r" -[NP] ",
    "openssl": r""" (?:-k |["']?pass:)""",
    "htpasswd": r" -\w{0,4}b\w{0,4} (?:\S++ ){1,2}(?=\S++ *+$)",
    "rabbitmqctl": r" (?:add_user|change_password) \S++ ",
    "vault": r" (?:login|unseal) (?!-)",
    "ngrok": r"[ -]authtoken ",
    "curl": rf" (?:-[a-zA-Z]{{0,4}}u|-U|--user|--proxy-user)[ =]?{_USER}:",
    "http https xh": rf" (?:-a|--auth)[ =]{_USER}:",
    "smbclient": rf" -U ?{_USER}%",
    "lftp": rf" -u {_USER},",
    "mysqladmin": r" (?:-p|password )",
    "nmcli": r" password ",
    "ConvertTo-SecureString": r" (?:-String )?(?=['\"])",
    "fly flyctl supabase": r" secrets set \w++=",
    "gh": r" secret set \w++ (?:-\S++ \S++ ){0,3}?(?:--body|-b)[ =]",
    "sqlplus": r" \w++/",
}
_LEADS = {program: lead for programs, lead in _ARGUMENTS.items() for program in programs.split()}
_PROGRAM = re.compile(any_word(" ".join(_LEADS)) + "(?= )")
# The rest of a command, up to a separator that is not quoted.
_COMMAND = re.compile(r"""(?:[^\n;|&'"\\]++|'[^'\n]*+'|"[^"\n]*+"|\\[\s\S]|['"])*+""")
_UP_TO_QUOTE = re.compile(r"""[^\s'"]{0,100}+(['"])""")

# A command that takes a secret on standard input, and the ways to feed it one: `echo … |`, a
# here-string or here-document, and `cat <<EOF |`. What is piped into a shell is code, and is shown.
_READS_A_SECRET = r"""(?:-(?:(?:(?<=password-)|(?<=token-)|(?<=secret-)|(?<=key-))stdin|
        with-(?:api-key|token)|passphrase-fd)|sudo[ ](?:-\w[ ])?-k?S
    |passwd\b|kinit\b|cryptsetup\b
    |[ ](?:login(?![\w.])|secrets?[ ](?:set|put|create|versions)\b|env[ ]add\b))"""
_PIPED = rf"""(?:echo|printf)(?:[ ]-[neE]++|[ ]["']?%s(?:\\n)?["']?)*+[ ]++
    (?=(?:'[^'\n]*+'|"[^"\n]*+"|[^\s|]{{1,500}}+)[ ]*+\|[\s\\]{{0,40}}+
        (?![^\n;|&]{{0,200}}?\b(?:xargs|(?:ba|z|da)?sh(?:[ ]-s|[ ]*+(?![^\n;|&]))))
        [^\n;|&]{{0,200}}?{_READS_A_SECRET})"""
_FED = rf"""{_READS_A_SECRET}[^\n;|&<]{{0,100}}+<<(?:<[ ]*+|-?[ ]?["']?\w++["']?\n\+?(?=\S++\n))"""
_FED_THROUGH_CAT = rf"""<<-?["']?\w++["']?[ ]?\|[^\n|]{{0,200}}?{_READS_A_SECRET}.{{0,200}}+
    \n\+?(?=\S++\n)"""
_IN_HEADER = r"""\\?["']?\]?[ ]?(?:[:=]|,(?<=["'],))[ ]?\\?["']?"""

# Each pattern ends where the secret begins. It is tried only on a text that holds its cue.
_BEFORE_VALUE = (
    (
        "authorization",
        rf"(?i)authorization{_IN_HEADER}(?:basic|bearer|token|bot|api-?key|key|ssws)"
        rf"[ ]++(?={PLAIN}{{6}})(?!\{{)",
    ),
    ("authorization", rf"(?i)authorization{_IN_HEADER}(?=[\w+/=-]{{12,200}}+(?![\w.(\[ ,)]))"),
    ("bearer ", rf"[Bb]earer[ ]++(?={PLAIN}{{12}})(?!\{{|authentic|authoriz)"),
    ("identified ", r"""(?i)identified[ ](?:with[ ]\w++[ ])?by[ ](?=\\?["']|\w{1,99}+;)"""),
    ("password for ", r"(?i)password[ ]for[ ][^\s=]{1,100}+[ ]?=[ ]?(?:password\()?"),
    ("auth=", r"""auth=(?:\w{0,20}Auth)?\(["'][^"'\n]{0,100}+["'],[ ]?(?=["'])"""),
    ("password $$", r"(?i)password[ ]\$\$"),
    (".auth(", r"""\.auth\(["'][^"'\n]{0,100}+["'],[ ]?(?=["'])"""),
    (".login(", r"""\.login\((?:["'][^"'\n]{0,100}+["']|\w++),[ ]?(?=["'])"""),
    ("code=", r"[?&]code=(?=[\w./%-]{16})"),  # OAuth's, or a cloud function's key
    ("|", _PIPED),
    ("<<", _FED),
    ("<<", _FED_THROUGH_CAT),
)
# The group that matched is the secret.
_IN_URL = re.compile(
    r"""://(?:[^\s:/@'"]{0,200}+:(?!\d*+/)([^\s/'"]{1,200}|[^\s@'"]{1,100}+)@|([\w-]{16,}+)@
        |(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,}))""",
    re.VERBOSE,
)
_IN_GO_DSN = re.compile(r""":([^\s:@'"]{1,100}+)@(?:tcp|unix)\(""")
# The columns of an INSERT; and one of its values, with what leads to the next value or row.
_INSERT = re.compile(r"insert into \S{1,100}? ?\(([^()]{1,500}+)\)\s{0,40}+values\s{0,40}+\(")
_CELL = re.compile(r"""\s*+(?:'([^'\n]{0,500}+)'|[^,()']{0,100}+(?:\(\))?)\s*+(,|\)\s*+,\s*+\()?""")
# What leads up to a list of cookies; and one cookie's name, value and separator.
_COOKIES = re.compile(
    rf"""(?:cookies?(?:{_IN_HEADER}|[ ]["']?)|-b(?<=[ ]-b)[ ]["']?)(?=[\w.-]{{1,100}}+=)"""
)
_COOKIE = re.compile(rf"""([\w.-]++)=(?:\\?")?({PLAIN}*+)(?:\\?"(?=;))?(;[ ]?)?""")
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")


def find(reading: Reading) -> Iterator[Span]:
    yield from _in_arguments(reading)
    for cue, lead in _BEFORE_VALUE:
        if cue in reading.folded:
            yield from _values_after(reading, _with_value(lead, re.VERBOSE), 0, len(reading.text))
    if "://" in reading.text:
        yield from _in_urls(reading, _IN_URL)
    if "@tcp(" in reading.text or "@unix(" in reading.text:
        yield from _in_urls(reading, _IN_GO_DSN)
    if "insert into " in reading.folded:
        yield from _in_inserted_rows(reading)
    if "cookie" in reading.folded or "curl " in reading.text:
        yield from _in_cookies(reading)


@cache
def _with_value(lead: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(f"{lead}(?x:{VALUE})", flags)


def _values_after(
    reading: Reading, pattern: re.Pattern[str], start: int, end: int
) -> Iterator[Span]:
    """The values that follow a pattern, which `_with_value` has made."""
    for found in pattern.finditer(reading.text, start, end):
        form = found.lastgroup or ""
        first, last = found.span(form)
        quote = QUOTES[form]
        if form == "bare":
            if found[form].startswith("-") or reading.text.startswith("(", last):
                continue
            # In `-u 'kim:a;b'` the quote opens before the user's name.
            rest = _UP_TO_QUOTE.match(reading.text, last)
            if rest and found[0].count(rest[1]) == 1:
                last = rest.start(1)
                quote = rest[1]
        elif quote == '"' and found[form].startswith("$"):
            continue
        yield from reading.maskable(first, last, quote=quote)


def _in_arguments(reading: Reading) -> Iterator[Span]:
    """Each command is searched once for each pattern, however often it names the program."""
    text = reading.text
    command_end = 0
    searched: set[str] = set()
    for program in _PROGRAM.finditer(text):
        if program.start() >= command_end:
            command = _COMMAND.match(text, program.end())
            assert command
            command_end = command.end()
            searched = set()
        lead = _LEADS[program[0]]
        if lead not in searched:
            searched.add(lead)
            yield from _values_after(reading, _with_value(lead), program.end(), command_end)


def _in_urls(reading: Reading, pattern: re.Pattern[str]) -> Iterator[Span]:
    for found in pattern.finditer(reading.text):
        part = found.lastindex or 0
        if not found[part].startswith(("$", "{", "<", "%s")) or is_random(found[part]):
            yield from reading.maskable(*found.span(part))


def _in_inserted_rows(reading: Reading) -> Iterator[Span]:
    """The strings that SQL's INSERT gives to columns with a secret's name."""
    position = 0
    while insert := _INSERT.search(reading.folded, position):
        position = insert.end()
        secret = [strength(name.strip(' \n\\"`')) == "strong" for name in insert[1].split(",")]
        if not any(secret):
            continue
        for is_secret in itertools.cycle(secret):  # row after row
            cell = _CELL.match(reading.text, position)
            assert cell
            position = cell.end()
            if is_secret and cell[1]:
                yield from reading.maskable(*cell.span(1), quote="'")
            if not cell[2]:
                break


def _in_cookies(reading: Reading) -> Iterator[Span]:
    position = 0
    while header := _COOKIES.search(reading.folded, position):
        position = header.end()
        while cookie := _COOKIE.match(reading.text, position):
            position = cookie.end()
            if len(cookie[2]) > 3 and cookie[1].lower() not in _COOKIE_ATTRIBUTES:
                yield from reading.maskable(*cookie.span(2), name=cookie[1])
            if not cookie[3]:
                break

"""Secrets that follow their name: in assignments, flags, queries, headers and config files.

The hard part is source code, which has the same names: `password: hunter` in YAML is a secret, and
`password: str` in Python is not.
"""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from daemon.base.masking.reading import Reading
from daemon.base.masking.words import MASK, PIECE, QUOTES, VALUE, Span, is_random, word_set

# strong: whatever it is given is a secret. weak: only a value that looks random is.
Strength = Literal["strong", "weak", "none"]

_STRONG_ENDINGS = tuple(
    word_set("""
        password passwd passphrase passcode secret token credential credentials apikey accesskey
        secretkey privatekey masterkey authkey requirepass masterauth sshpass storepass keypass
        dbpass rootpw bindpw
    """)
)
# Secret as the end of a longer name, such as DB_PASS. Alone, most mean something else.
_SHORT = word_set("pass pwd pw psk pat auth salt pepper jwt pin")
_WEAK = word_set("key keys secrets sig signature session sessionid sid phpsessid jsessionid hmac")
# Before `key`, these make it a secret.
_KINDS_OF_KEY = word_set("""
    api access secret private master signing encryption license licence app auth account client
    service deploy admin subscription shared session role write consumer webhook crypto hmac jwt
""")
# In capitals, any other word before KEY does so too, except these.
_OTHER_KEYS = word_set(
    "primary foreign sort partition cache public storage object row hot idempotency"
)
# After a secret word, these make the name one of a setting, a file or a command.
_ABOUT = word_set("""
    file path dir url uri endpoint name names id type kind command cmd helper program script length
    len size count limit max min ttl expiry expires expiration timeout lifetime header field label
    prompt stdin fd env var policy method mode provider required enabled prefix pattern regex ref
    arn store manager format algorithm user username host index error usage budget authentication
""")
# Before a secret word, these make the name one of a switch or a count, as in --no-password.
_SWITCHES = word_set(
    "no ask with use show prompt skip require reset has is first next last max num"
)
# Keywords and types, which follow a secret's name in source code.
_NOT_VALUES = word_set("""
    true false yes none null nil undefined required optional include omit same-origin inherit read
    write str string int bool boolean bytes text any number object dict list float unknown never
    lambda await new not self this return raise pass continue break function async typeof string?
    bytes32 int32 int64 uint32 uint64 varchar missing invalid expired bearer basic redacted
""")
_TYPE_ENDINGS = word_set("str string bytes type field token key credential credentials value data")
_VARIABLE_ENDINGS = {*_STRONG_ENDINGS, *_SHORT, *_TYPE_ENDINGS}

_NAME_LETTERS = string.ascii_letters + string.digits + "_.-"
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# In text in lower case: a secret word, the rest of its name, and the sign that leads to a value.
# The group that matched last is called the sign, and says which syntax this is:
#   pair      {"name": "TOKEN", "value": …    typed     token: str = "…"
#   fallback  token || "…"                    compared  token == "…"
#   tight     TOKEN=…                         spaced    token = …
#   colon     token: …                        argument  ("TOKEN", "…") and setToken("…")
#   element   <token>…</token>                blank     --token …
_NAMED = re.compile(
    r"""(?:p(?:ass|w|sk|epper|(?:at|in)(?![a-z]))|s(?:ecret|ig|alt|ess|id(?![a-z]))|token|key
            |credential|auth(?!or)|jwt|hmac)[\w.-]{0,40}+
        (?: (?P<pair>\\?["']?,?\s[\s+-]{0,40}+["']?value["']?[ ]?[:= ][ ]?|["'],"value":
                |,parametervalue=|[ ](?:--body|-b)[ ])
          | (?:\\*+["'])?(?:\[?\]|\))?(?:
              (?P<typed>(?::[ ]?[\w&][\w\[\].&'| ]{1,40}?|[ ]string)[ ]=[ ]
                (?=[bru]?["']|field\(|secret))
            | (?P<fallback>[ ](?:\|\|=?|\?\?=?|or|\{\s{1,40}+default[ ]++=)[ ](?=["']))
            | (?P<compared>[ ]?[=!]==?[ ]?(?=["']))
            | (?P<tight>=(?![=>\s])|:-)
            | (?P<spaced>[ \t]{1,40}+=(?![=>])[ \t]*+|[ \t]{0,40}+(?::=|\?=|=>)[ \t]*+|=[ ](?=["']))
            | (?P<colon>[ ]?:(?!:)[ \t]*+(?:[|>]-?\n[ +-][ ]++)?)
          )(?:secret(?:str)?\(|string::from\(|field\((?:default=)?(?=["']))?
          | (?P<argument>["'],[ ]?(?=["'])|\((?=["']))
          | (?P<element>>(?=[^\s<>]{3,200}+</))
          | (?P<blank>["']?[ \t]++(?:is[ ]|\\\n(?:[+-][ \t])?[ \t]*+)?(?=[^\s-]\S{3}))
        )(?![\w.]{1,60}+\(|\[masked\])(?=[^\n]{3})""",
    re.VERBOSE,
)
_VALUE = re.compile(VALUE, re.VERBOSE)
# What stands before a name that is given its value after a mere blank, as in `ENV TOKEN …`.
_SETS = re.compile(
    r"(?:\b(?:set|setx|setenv|config|ENV|define|SET|login[ ]\S+)(?:[ ]-[\w-]+)*[ ]\S*|\n[ +-]?)\Z"
)
_SETTER = re.compile(r"(?:^|\.)(?:set|with)")
_TAKES_A_VALUE = re.compile(r"""(?:get|env|[sS]et|put|default|Add|Header|Property)\(["']\Z""")
_PLACEHOLDER = re.compile(r"[\s,)]|[#$%{]\{|\{[^}]*\}|%[s(]|<.*>$|\$[A-Z_][A-Z0-9_]*$|[*.x]+$")
_IDENTIFIER = re.compile(r"[*@!:]?[A-Za-z_]\w*+(?:(?:\??\.|::)[A-Za-z_]\w*+)*+(?:[!?:]|\[.*)?")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|[\d_.]{1,5}")
_END_OF_ENTRY = re.compile(r"""[ \t]*+(?:$|[\r\n]|\\n|\#)|\\?["']""")
_LONGEST_NAME = 64


@lru_cache(maxsize=4096)
def strength(name: str) -> Strength:
    """How surely a variable, key or flag of this name holds a secret."""
    words = _words(name)
    for index in reversed(range(len(words))):  # the last telling word decides
        word = words[index]
        before = words[index - 1] if index else ""
        if word in _ABOUT:
            return "none"
        if word.endswith(_STRONG_ENDINGS):
            sure = True
        elif word == "key":
            sure = before in _KINDS_OF_KEY or (name.isupper() and before not in {"", *_OTHER_KEYS})
        elif word in _SHORT:
            sure = bool(before) or name.lstrip("-") in ("PASS", "pass", "pwd", "_auth")
        elif word in _WEAK:
            sure = False
        else:
            continue
        is_last = index == len(words) - 1 or name.isupper() or words[-1] in ("base", "string")
        return "strong" if sure and is_last and before not in _SWITCHES else "weak"
    return "none"


def find(reading: Reading) -> Iterator[Span]:
    text = reading.text
    position = 0
    while named := _NAMED.search(reading.folded, position):
        sign = named.lastgroup or ""
        position = named.end()
        # The pattern begins at the secret word, which may be the end of a longer name.
        before = text[max(named.start() - _LONGEST_NAME, 0) : named.start(sign)].rstrip("\\\"'[])")
        lead = before.rstrip(_NAME_LETTERS)
        name = before[len(lead) :]
        if strength(name) == "none" or not (written := _VALUE.match(text, position)):
            continue
        form = written.lastgroup or ""
        quote = QUOTES[form]
        start, end = written.span(form)
        if form == "bare" and not text.startswith(MASK, start):
            end = start + len(written[form].rstrip(",}]"))
        if len(lead) + len(name) >= named.start(sign) - 2:
            lead = "\n" + lead  # the start of the text counts as the start of a line
        value = text[start:end]
        after = text[end : end + 20]
        if _is_secret(value, lead=lead, name=name, sign=sign, quote=quote, after=after):
            yield from reading.maskable(start, end, quote=quote, name=name.lstrip("-"))
            if form != "bare" and PIECE.fullmatch(text, start, end):
                position = end  # or the end of `'topsecret' WHERE` would be read as a name
        # The search goes on inside the value, which may hold further names, as in
        # `--key=token=X`. Of a long bare value only the end is searched, to keep the time linear.
        if form == "bare" and end - start > _LONGEST_NAME:
            position = end - _LONGEST_NAME


def _is_secret(value: str, *, lead: str, name: str, sign: str, quote: str, after: str) -> bool:
    """The text reads: lead, name, sign (a group of `_NAMED`), the value in its quotes, after."""
    if len(value) < 3 or value.startswith(MASK) or value.lower() in _NOT_VALUES:
        return False
    is_variable = value.startswith("$") and quote != "'" and not is_random(value)
    is_expression = not quote and (after.startswith("(") or value.startswith("{"))
    if is_variable or is_expression or _PLACEHOLDER.match(value):
        return False
    # At the start of a line, a single dash is a diff's sign.
    is_flag = name.startswith("--" if lead.endswith("\n") else "-")
    in_query = lead.endswith(("?", "&")) and sign == "tight"
    if not in_query and not _is_sure(name, lead=lead, sign=sign, quote=quote, is_flag=is_flag):
        # The name leaves doubt, so the value itself must look like a secret.
        is_code = not quote and "." in value and _IDENTIFIER.fullmatch(value)
        return len(value) >= 8 and " " not in value and not is_code and is_random(value)
    if quote:
        return value.lower() != name.lower()  # PASSWORD = "password" is a constant
    if is_flag or in_query or sign in ("blank", "element", "pair"):
        return True
    return not _is_source_code(value, lead=lead, name=name, sign=sign, after=after)


def _is_sure(name: str, *, lead: str, sign: str, quote: str, is_flag: bool) -> bool:
    """Whether a strong name is given its value here, and is not just followed by something."""
    if strength(name) != "strong" or sign == "compared":
        return False
    if sign == "argument":
        # setenv("TOKEN", "…") and setPassword("…"), but not a list of names or get_token("…").
        is_variable = name.isupper() and "(" in lead[-2:]
        return is_flag or is_variable or bool(_SETTER.search(name) or _TAKES_A_VALUE.search(lead))
    if sign == "blank" and not is_flag:
        if quote:
            return name.lower() in ("password", "requirepass") or bool(_SETS.search(lead))
        is_compound = name.lower() not in ("password", "secret", "token", "pass", "pwd")
        return (is_compound or " login " in lead) and bool(_SETS.search(lead))
    return True


def _is_source_code(value: str, *, lead: str, name: str, sign: str, after: str) -> bool:
    """For a value without quotes: whether it is rather a variable, a type or an expression."""
    is_argument = after.startswith((",", ")"))
    if sign == "tight" and name.isupper() and not is_argument:
        return False  # an environment variable
    if is_random(value):
        return False
    if value[0] in "[-" or (sign == "spaced" and _NUMBER.fullmatch(value)):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    if "." in value or "[" in value or "::" in value or _names_a_variable(value):
        return True
    if any(map(str.isdigit, value)):
        return False
    if sign == "tight":
        return is_argument
    if sign == "spaced" and not lead.endswith(("\n", "\n+", "\n ")):
        return True  # the keys of an INI file are not indented
    return not _END_OF_ENTRY.match(after)


def _names_a_variable(value: str) -> bool:
    """As `db_password`, `API_KEY` and `SecretStr` do, and `TopSecret` does not."""
    words = _words(value)
    if not words or len(value) > _LONGEST_NAME or (len(words) == 1 and value[-1].isdigit()):
        return False
    if value[0].isupper() and not value.isupper() and len(words) > 1:
        return words[-1] in _TYPE_ENDINGS and len(words) == 2
    return words[-1] in _VARIABLE_ENDINGS


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]

"""What stays off a run's branch, and the words for it. Pure."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from fnmatch import translate

from daemon.base.masking import mask
from daemon.base.text import visible
from sentinels.loop.model import RunWarning

LARGEST = 10 * 2**20  # bytes in a file
MOST_LISTED = 200
MOST_NAMED = 5

SECRET = "may hold a secret"
PASTED = "holds a key from a .env file or from nightdesk's settings"
MARKERS = "conflict markers"
LARGE = "over 10 MiB"
BY_CHECK = "written by the check"
IGNORED = "git ignores it"
BY_SETUP = "in a folder that the setup made"
INSTALLED = "installed or compiled, which is never named"
NESTED = "a repository of its own"
SUBMODULE = "changed inside a submodule"
FILTERED = "could not go through your git filter"
UNREADABLE = "git cannot read or store it"
DISARMED = "an agent or git would load it unasked, so its name now ends in .disarmed"
STILL_ARMED = "an agent or git would load it unasked, and it cannot be renamed: open none there"
COMMITS = "the agent's own commits could not be read, so the branch has only its files"
ALL_UNCOMMITTED = RunWarning(
    kind="left-out", paths=(".",), text="Not on the branch: the latest work (its commit failed)."
)


def _names(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())), re.IGNORECASE)


_SECRETS = _names("""
    .env .env.* .env-* .env_* .env~ *.env .dev.vars id_rsa* id_dsa* id_ecdsa* id_ed25519* *_rsa
    *_ed25519 ssh_host_*key *.key *.p12 *.pfx *.p8 *.ppk *.jks *.keystore *.kdbx *.keytab *.tfstate
    *.tfstate.* .netrc _netrc .pypirc .pgpass .git-credentials .htpasswd .vault-token .vault_pass*
    .s3cfg .dockercfg credentials credentials.json .credentials.json client_secret*.json kubeconfig
    *.kubeconfig key.pem *[-_.]key.pem privkey*.pem private*.pem
""")
# Projects also commit harmless files of these names, so the content decides.
_SUSPECTS = _names("""
    *.pem *.asc *.tfvars .envrc .npmrc .yarnrc.yml auth.json *secret* *credential* *password*
    token token.* *.token *[-_]key *[-_]key.* key.json *apikey* service?account*
""")
_PUBLIC = _names("""
    *.example *.example.* *.sample *.sample.* *.template *.dist *.pub *.md *.rst *.py *.pyi *.js
    *.jsx *.ts *.tsx *.go *.rs *.rb *.java *.kt *.c *.h *.cpp *.cs *.swift *.vue *.html *.css *.sql
    *.php *.sh
""")
_CACHES = frozenset(
    {".venv", "venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
)
OPENING_MARKER = "^<{7,} "
_MARKERS = [
    re.compile(line.encode(), re.MULTILINE) for line in (OPENING_MARKER, r"^={7,}\r?$", "^>{7,} ")
]


def is_secret(path: str) -> bool:
    return _is_named(_SECRETS, path)


def is_suspect(path: str) -> bool:
    return _is_named(_SUSPECTS, path)


def _is_named(pattern: re.Pattern[str], path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(pattern.match(name)) and not _PUBLIC.match(name)


def holds_secret(content: bytes) -> bool:
    text = content.decode(errors="replace")
    return "PRIVATE KEY" in text or mask(text) != text


def count_conflicts(content: bytes) -> int:
    return min(len(marker.findall(content)) for marker in _MARKERS)


def cache_around(path: str) -> str:
    """The folder of installed or cached files in which `path` lies, or ""."""
    *folders, _ = path.split("/")
    depth = next((n for n, name in enumerate(folders, 1) if name in _CACHES), 0)
    return "/".join(folders[:depth])


def warnings(left_out: Mapping[str, str]) -> list[RunWarning]:
    """One for each reason. `left_out` has the reasons by path."""
    by_reason = defaultdict(list)
    for path, reason in sorted(left_out.items()):
        by_reason[reason].append(path)
    return [warning(paths, reason) for reason, paths in by_reason.items()]


def warning(paths: list[str], reason: str) -> RunWarning:
    shown = [_storable(path).rstrip("/") for path in paths[:MOST_LISTED]]
    text = f"Not on the branch: {named(paths, MOST_NAMED)} ({_storable(reason)})."
    return RunWarning(kind="left-out", paths=tuple(shown), text=mask(text))


def named(paths: Collection[str], most: int = 20) -> str:
    """The first of them, fit to be stored and shown."""
    shown = (_storable(path).rstrip("/") for path in sorted(paths)[:most])
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return visible(", ".join(shown)) + more


def _storable(name: str) -> str:
    """The name of a file or a branch need not be UTF-8."""
    return name.encode(errors="replace").decode()

"""How a run's Gemini CLI is started, so that a repository has no say in its gate or its bill.

Hooks can only come from a settings file, and the system's file must belong to root. So runs get a
Gemini home of their own, whose settings are the owner's plus the gate. No folder is trusted
there. `--skip-trust` takes effect only after settings are read, so hooks run while the
repository's settings stay unread.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

from bridges.agents.gemini_cli import entries
from bridges.agents.gemini_cli.settings import HOME_VARIABLE, PROGRAM, Settings, settings_in
from daemon.agents.fields import Json
from daemon.agents.headless.process import options
from daemon.agents.runner import Billing
from daemon.base.files import read_text
from daemon.base.home import write_file
from daemon.plugin import ConfigError, Home, HookTerms, TurnRequest, with_hooks

GOOGLE_LOGIN = "oauth-personal"
VERTEX = "vertex-ai"

# These are linked into the runs' home, never copied.
LOGINS = (
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
    "mcp-oauth-tokens.json",
)
_TAUGHT_BY_OWNER = ("GEMINI.md", "policies", "skills", "agents", "acknowledgments", "extensions")
_ASSIGNED = re.compile(r"(?:export\s+)?([\w.-]+)\s*(?:[=:]|$)", re.ASCII)


def arguments(request: TurnRequest, attachments: Path) -> list[str]:
    fixed = ["--output-format=stream-json", "--approval-mode=yolo", "--skip-trust"]
    fixed.append(f"--include-directories={attachments}")
    return fixed + options(model=request.model, resume=request.handle)


def as_plain_text(prompt: str) -> str:
    """Left alone, @FILE would be read with no hook, and /NAME would run a repository's command."""
    text = re.sub(r"(?<!\\)@", r"\\@", prompt)
    return f"Task: {text}" if text.lstrip().startswith("/") else text


def billing_of(settings: Settings) -> Billing:
    return "subscription" if auth_type(settings) == GOOGLE_LOGIN else "api"


def session_files(home: Home, session: str) -> list[Path]:
    return sorted(runs_folder(home).glob(f"tmp/*/chats/session-*-{session[:8]}.jsonl"))


def prepare(terms: HookTerms, settings: Settings, cwd: str) -> dict[str, str]:
    """Bring the runs' home up to date, and return the environment that leads there. It blocks."""
    folder = runs_folder(terms.home)
    owners = settings_in(settings.folder())
    if owners.get("tools", "sandbox") and settings.env.get("GEMINI_SANDBOX") != "false":
        raise ConfigError(
            "Gemini CLI's tools.sandbox is on, and no hook can reach nightdesk from inside it. "
            f'To run without it, add GEMINI_SANDBOX = "false" to [agents.{PROGRAM.name}] env'
        )
    gated = run_settings(owners.content, terms, settings)
    write_file(folder / "settings.json", json.dumps(gated, indent=2))
    for name in (*LOGINS, *_TAUGHT_BY_OWNER):
        _link(folder / name, settings.folder() / name)
    return {
        **dict.fromkeys(_repository_variables(cwd), ""),
        **PROGRAM.environment(settings),
        **leading_to(folder, untrusting=folder),
    }


def leading_to(folder: Path, untrusting: Path) -> dict[str, str]:
    """The variables for a run whose .gemini is `folder`. The run cannot write `untrusting`."""
    return {
        HOME_VARIABLE: str(folder.parent),
        "GEMINI_CLI_TRUST_WORKSPACE": "",
        "GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(untrusting / "nothing-is-trusted.json"),
        "GEMINI_CLI_NO_RELAUNCH": "true",  # a second process would inherit the trust
        "NO_BROWSER": "true",
        "NO_COLOR": "1",
    }


def runs_folder(home: Home) -> Path:
    return home.root / PROGRAM.name / ".gemini"


def auth_type(settings: Settings) -> str:
    """Metered only if the owner's table says so. A key that Gemini CLI has stored is not used."""
    if settings.env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return VERTEX
    return "gemini-api-key" if settings.env.get("GEMINI_API_KEY") else GOOGLE_LOGIN


def run_settings(owners: Json, terms: HookTerms, table: Settings) -> Json:
    auth = auth_type(table)
    settings = with_hooks(with_hooks(owners, {}), entries.in_a_run(terms))
    # The gate is last and runs in turn, so it judges a call as the owner's hooks have rewritten it.
    settings["hooks"]["BeforeTool"][-1]["sequential"] = True
    forced: dict[str, Json] = {
        "hooksConfig": {"enabled": True},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "advanced": {"ignoreLocalEnv": True},
        "billing": {"overageStrategy": "never"},
        "security": {
            "folderTrust": {"enabled": True},
            # Without `useExternal`, checking the login reads .env files again, by then trusted.
            "auth": {"selectedType": auth, "enforcedType": auth, "useExternal": True},
        },
    }
    for section, values in forced.items():
        earlier = settings.get(section)
        settings[section] = {**(earlier if isinstance(earlier, dict) else {}), **values}
    return settings


def _link(link: Path, target: Path) -> None:
    """Other runs may be doing the same at this moment."""
    if link.is_symlink() and link.readlink() != target:
        link.unlink(missing_ok=True)
    if target.exists():
        if link.is_file() and not link.is_symlink():
            link.unlink(missing_ok=True)  # Gemini CLI saves by rename, which replaces a link
        with suppress(FileExistsError):
            link.symlink_to(target)


def _repository_variables(cwd: str) -> list[str]:
    """Gemini CLI never overwrites a variable, so one that is set and empty cannot be loaded.

    Should it reload its settings in mid-turn, it reads .gemini/.env whatever they say, and .env
    too if the repository's own "advanced" settings let it.
    """
    folder = Path(cwd).resolve()
    names = [".gemini/.env"]
    if "advanced" in settings_in(folder / ".gemini").content:
        names.append(".env")
    files = (parent / name for parent in (folder, *folder.parents) for name in names)
    return [name for file in files if file.is_file() for name in assigned_names(read_text(file))]


def assigned_names(env_file: str) -> list[str]:
    """All that dotenv may take for one. It also finds the `=` on a later line."""
    lines = (" ".join(line.split()) for line in env_file.replace("\ufeff", " ").splitlines())
    return [found[1] for line in lines if (found := _ASSIGNED.match(line))]

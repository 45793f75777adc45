"""The server that the owner's settings send Codex to, and what they add to each request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from daemon.agents.confined.errands import run_outside
from daemon.agents.confined.login_file import LoggedOut
from daemon.agents.fields import Json, nested, text
from daemon.base.errors import ConfigError, Unreachable

OPENAI = "openai"
_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
_SIGNED_IN_BY_CODEX = ("aws", "gcp", "gateway_oauth")
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"}
_PORTABLE = (
    "name",
    "wire_api",
    "capabilities",
    "request_max_retries",
    "stream_max_retries",
    "stream_idle_timeout_ms",
    "supports_standalone_web_search",
)


@dataclass(frozen=True)
class Provider:
    id: str
    table: Json = field(repr=False)  # as under [model_providers]
    env: Mapping[str, str] = field(repr=False)

    @classmethod
    def chosen(cls, config: Json, env: Mapping[str, str]) -> "Provider":
        """Raises ConfigError."""
        name = text(config, "model_provider") or OPENAI
        if name == OPENAI:
            table = {
                "base_url": text(config, "openai_base_url"),
                "env_http_headers": _OPENAI_HEADERS,
                "requires_openai_auth": True,
            }
            return cls(name, table, env)
        if name in _LOCAL_PORTS:
            port = env.get("CODEX_OSS_PORT") or _LOCAL_PORTS[name]
            url = env.get("CODEX_OSS_BASE_URL") or f"http://localhost:{port}/v1"
            return cls(name, {"name": "gpt-oss", "base_url": url}, env)
        if name.startswith("amazon-bedrock"):
            return cls(name, {"aws": {}}, env)
        if isinstance(defined := nested(config, "model_providers", name), dict):
            return cls(name, defined, env)
        raise ConfigError(f"Codex's config.toml has no [model_providers.{name}]")

    def problem(self) -> str:
        """Why the daemon cannot make its requests; empty if it can."""
        if self.table.keys() & _SIGNED_IN_BY_CODEX:
            return f"only Codex itself can sign in to the model provider {self.id}"
        return ""

    @property
    def base_url(self) -> str:
        """Empty for OpenAI's own, which depends on the login."""
        return text(self.table, "base_url").rstrip("/")

    @property
    def query(self) -> str:
        return urlencode(self.table.get("query_params", {}))

    @property
    def uses_login(self) -> bool:
        own = {"env_key", "experimental_bearer_token", "auth", *_SIGNED_IN_BY_CODEX}
        return bool(self.table.get("requires_openai_auth")) and own.isdisjoint(self.table)

    def headers(self) -> dict[str, str]:
        named = self.table.get("env_http_headers", {}).items()
        from_env = {header: self.env.get(variable, "").strip() for header, variable in named}
        fixed = {header: str(value) for header, value in self.table.get("http_headers", {}).items()}
        return fixed | {header: value for header, value in from_env.items() if value}

    def key(self, folder: Path) -> str:
        """Its own bearer token, if it has one. It blocks, and raises a Refusal."""
        if variable := text(self.table, "env_key"):
            if key := self.env.get(variable, "").strip():
                return key
            raise ConfigError(f"Codex's provider {self.id} needs {variable} in [agents.codex] env")
        if helper := self.table.get("auth"):
            return self._printed_by(helper, folder)
        return text(self.table, "experimental_bearer_token")

    def _printed_by(self, helper: Json, folder: Path) -> str:
        argv = [text(helper, "command"), *helper.get("args", ())]
        timeout = helper.get("timeout_ms", 5000) / 1000
        try:
            done = run_outside(
                argv, cwd=folder / text(helper, "cwd"), env=self.env, timeout=timeout
            )
        except OSError as error:
            raise ConfigError(f"the `auth` command of {self.id}: {error.strerror}") from None
        if not done:
            raise Unreachable(f"the `auth` command of {self.id} gave no token in time")
        if done.returncode or not done.stdout.strip():
            raise LoggedOut(f"The `auth` command of {self.id} gave no token.")
        return done.stdout.strip()

    @property
    def id_in_a_cell(self) -> str:
        """Codex lets no table replace one of its built-in providers."""
        return OPENAI if self.id == OPENAI else "nightdesk"

    def in_a_cell(self, url: str) -> Json:
        """The settings that send Codex to `url` instead."""
        if self.id == OPENAI:
            return {"model_provider": OPENAI, "openai_base_url": url}
        table = {key: self.table[key] for key in _PORTABLE if key in self.table}
        table |= {"base_url": url, "requires_openai_auth": self.uses_login}
        return {"model_provider": self.id_in_a_cell, "model_providers": {self.id_in_a_cell: table}}


def secret_variables(config: Json) -> set[str]:
    """Those that any provider or MCP server takes a credential from, whatever they are called."""
    names: set[str] = set()
    for kind in ("model_providers", "mcp_servers"):
        for table in config.get(kind, {}).values():
            names |= {text(table, "env_key"), text(table, "bearer_token_env_var")}
            names.update((nested(table, "env_http_headers") or {}).values())
    return names

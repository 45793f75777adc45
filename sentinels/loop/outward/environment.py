"""What an outward command is given of the daemon's environment: the owner's ways to log in."""

import os
import re

from daemon.execution.process import base_environment
from daemon.plugin import remember_secret

_PASSED = re.compile(
    r"SSH_(AUTH_SOCK|ASKPASS\w*)|GIT_(SSH\w*|ASKPASS|SSL_\w+|PROXY_\w+|EXEC_PATH)"
    r"|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)"
    r"|(GH|GITHUB)_(TOKEN|ENTERPRISE_TOKEN|HOST|CONFIG_DIR)|GITLAB_(TOKEN|HOST)|GLAB_CONFIG_DIR"
    r"|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|GNUPGHOME|PASSWORD_STORE_DIR|KRB5\w+|GCM_\w+|AWS_PROFILE"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE|TMPDIR"
)
_NOBODY_TO_ASK = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_PROMPT": "1",  # glab
    "NO_COLOR": "1",
}


def owners_environment() -> dict[str, str]:
    passed = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
    for name, value in passed.items():
        if name.endswith("_TOKEN"):
            remember_secret(value)
    folders = filter(os.path.isabs, os.get_exec_path())
    return {**base_environment(), **passed, **_NOBODY_TO_ASK, "PATH": os.pathsep.join(folders)}

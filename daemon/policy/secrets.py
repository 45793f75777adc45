"""Which paths hold secrets, going by their names."""

import glob
import re
from fnmatch import fnmatchcase

from daemon.policy import known

_VAGUE = re.compile(r"\*+(?:\.(?:json|ya?ml|txt|\*))?")


def is_secret(path: str) -> bool:
    """A public name, such as .env.example, is a secret only in a hidden folder for secrets."""
    *folders, name = path.lower().split("/")
    if known.listed("public_names", name) and not any(f.startswith(".") for f in folders):
        return False
    if any(known.listed("secret_folders", part) for part in (*folders, name)):
        return True
    return known.listed("secret_names", name) and not known.listed("public_names", name)


def is_vague(pattern: str) -> bool:
    """Whether it is a pattern such as `*` or `*.json`, which singles out no file."""
    return _VAGUE.fullmatch(pattern) is not None


def aims_at_secret(pattern: str, *, hidden_too: bool) -> bool:
    """Whether a pattern is made to match a secret, as `.en?` and `*.pem` are, and `*` is not.

    `hidden_too` says that its wildcards match a leading dot, which in a shell they do not.
    """
    pattern = pattern.replace("\\", "")  # to find, grep and git, `.en\v` is `.env`
    for part in pattern.lower().split("/"):
        if glob.has_magic(part) and not is_vague(part):
            # What `fnmatch` cannot read as a shell does is taken to match.
            if "[:" in part or "[^" in part or len(part) > 255:
                return True
            for sample in known.words("secret_samples"):
                if (hidden_too or sample[0] != "." or part[0] == ".") and fnmatchcase(sample, part):
                    return True
    return is_secret(pattern)

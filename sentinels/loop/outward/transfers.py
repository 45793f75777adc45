"""Works out which refs a push would change, by git's rules and the owner's settings."""

import re
from collections.abc import Mapping

from daemon.plugin import Refusal
from daemon.stakes.commits import HEADS, TAGS
from sentinels.loop.outward.owner import GitSettings
from sentinels.loop.outward.pushes import Push, Refspec


def remote_of(push: Push, branch: str, settings: GitSettings) -> str:
    """Raises Refusal unless it is one of the owner's. A path could lead to the run's own hooks."""
    remote = push.remote or settings.default_remote(branch)
    if not settings.remotes and re.fullmatch(r"[\w-]+", remote):
        return remote  # the owner may yet add it
    if remote not in settings.remotes:
        names = ", ".join(settings.remotes) or "origin"
        raise Refusal(f"{remote} is none of the owner's remotes. Name one of these: {names}")
    if settings.is_on(f"remote.{remote}.mirror"):
        raise Refusal(f"{remote} is a mirror, which only the owner can push to")
    return remote


def source_ref(refspec: Refspec, refs: Mapping[str, str]) -> str:
    """The branch or tag that it pushes. Empty for HEAD, for an id, and for a deletion."""
    name = refspec.source
    if name in ("", "HEAD"):
        return ""
    found = [ref for ref in (name, f"refs/{name}", TAGS + name, HEADS + name) if ref in refs]
    if len(found) > 1:
        raise Refusal(f"{name} is both a branch and a tag. Write it in full, as {HEADS}{name}")
    if not found and not re.fullmatch(r"[0-9a-f]{7,64}", name):
        raise Refusal(f"you have no branch or tag {name}. Make it first, or push HEAD:{name}")
    return found[0] if found else ""


def target_of(push: Push, refspec: Refspec, ref: str, remote: str, settings: GitSettings) -> str:
    """`ref` is the source's own. Raises Refusal if the target has another name and is not given."""
    if refspec.target:
        return refspec.target.removeprefix(HEADS)
    name = ref.removeprefix(HEADS)
    mode = settings.values.get("push.default", "simple")
    follows_upstream = mode in ("upstream", "tracking") or (push.bare and mode == "simple")
    renamed = follows_upstream and settings.values.get(f"branch.{name}.merge", ref) != ref
    mapped = f"remote.{remote}.push" in settings.values or (push.bare and mode == "nothing")
    if not ref or refspec.steps or renamed or mapped:
        example = f"git push {remote} {refspec.source}{refspec.steps}:{HEADS}NAME"
        raise Refusal(f"it is not clear which branch it would change. Say so, as in `{example}`")
    return name

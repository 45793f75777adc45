"""The calls of gh and glab that can be made for a run: none reads a file or starts a program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from daemon.plugin import Refusal
from sentinels.loop.outward.options import Arguments, parse

PROGRAMS = ("gh", "glab")

_BODY = "-b= --body= -F= --body-file="
_NEW = f"{_BODY} -t= --title= -a= --assignee= -l= --label= -m= --milestone= -p= --project="
_EDIT = f"""{_BODY} -t= --title= -m= --milestone= --remove-milestone --add-assignee= --add-label=
    --add-project= --remove-assignee= --remove-label= --remove-project="""
_COMMENT = f"{_BODY} --edit-last --create-if-none"
_VIEW = "--json= -q= --jq="
_RELEASE = """-t= --title= -n= --notes= -F= --notes-file= --draft --prerelease --latest --target=
    --verify-tag --discussion-category="""
_FIELDS = "-f= --raw-field= -F= --field="
_GLAB_NEW = """-t= --title= -d= --description= -a= --assignee= -l= --label= -m= --milestone= -y
    --yes --no-editor"""
_OPTIONS = {
    "gh pr create": f"""{_NEW} -B= --base= -H= --head= -r= --reviewer= -d --draft -f --fill
        --fill-first --fill-verbose --no-maintainer-edit""",
    "gh pr edit": f"{_EDIT} -B= --base= --add-reviewer= --remove-reviewer=",
    "gh pr comment": _COMMENT,
    "gh pr review": f"{_BODY} -a --approve -c --comment -r --request-changes",
    "gh pr merge": f"""{_BODY} -t= --subject= -m --merge -r --rebase -s --squash --auto --admin
        --disable-auto -d --delete-branch --match-head-commit=""",
    "gh pr close": "-c= --comment= -d --delete-branch",
    "gh pr reopen": "-c= --comment=",
    "gh pr ready": "--undo",
    "gh pr view": f"{_VIEW} -c --comments",
    "gh pr checks": f"{_VIEW} --required",
    "gh issue create": _NEW,
    "gh issue edit": _EDIT,
    "gh issue comment": _COMMENT,
    "gh issue close": "-c= --comment= -r= --reason=",
    "gh issue reopen": "-c= --comment=",
    "gh issue view": f"{_VIEW} -c --comments",
    "gh label create": "-c= --color= -d= --description= -f --force",
    "gh release create": f"{_RELEASE} -d -p --generate-notes --notes-start-tag=",
    "gh release edit": f"{_RELEASE} --tag=",
    "gh workflow run": f"{_FIELDS} -r= --ref=",
    "gh run rerun": "--failed -j= --job=",
    "gh run cancel": "",
    "gh api": f"{_FIELDS} -X= --method= -H= --header= --input= -q= --jq= --paginate --silent",
    "glab mr create": f"""{_GLAB_NEW} -b= --target-branch= -s= --source-branch= --reviewer= --draft
        --remove-source-branch --squash-before-merge""",
    "glab mr note": "-m= --message=",
    "glab issue create": _GLAB_NEW,
    "glab issue note": "-m= --message=",
}
_ACT_ON_PUSHED = ("gh pr merge", "gh pr ready", "gh release create", "gh workflow run")
_USUAL_HOSTS = {"gh": ("github.com", "api.github.com"), "glab": ("gitlab.com",)}


@dataclass(frozen=True, kw_only=True)
class ForgeCall:
    topic: str  # such as pr or issue
    acts_on_pushed: bool  # on whatever commits the remote has, and it does not fail without a push
    files: tuple[str, ...]  # those that it takes its text from
    hosts: tuple[str, ...]  # those that it names, other than the program's usual one


def read(words: Sequence[str]) -> ForgeCall:
    """Raises Refusal."""
    length = 2 if tuple(words[:2]) == ("gh", "api") else 3
    name = " ".join(words[:length])
    if name not in _OPTIONS or len(words) < length:
        known = ", ".join(one for one in _OPTIONS if one.split()[0] == words[0])
        raise Refusal(f"`{name}` is not run for an agent. These are: {known}")
    given = parse(name, words[length:], f"{_OPTIONS[name]} -R= --repo=")
    if len(given.operands) > 1 and name != "gh issue edit":
        raise Refusal(f"`{name}` is run with one operand at most, and uploads no file")
    if any(re.search(r"(?<![.\w])env\b|\$ENV", jq) for jq in given.values("-q", "--jq")):
        raise Refusal("its --jq reads the owner's environment. Leave that out")
    places = [*given.values("-R", "--repo"), *(one for one in given.operands if "://" in one)]
    hosts = {_host(place) for place in places if place.count("/") > 1 or ":" in place}
    return ForgeCall(
        topic=words[1],
        acts_on_pushed=name in _ACT_ON_PUSHED,
        files=tuple(file for file in _files(name, given) if file != "-"),
        hosts=tuple(sorted(hosts.difference(_USUAL_HOSTS[words[0]]))),
    )


def _host(place: str) -> str:
    """Of a URL or of HOST/OWNER/NAME. A user's name is left in it, so that it matches no host."""
    return re.sub(r"^\w+://", "", place).partition("/")[0].lower()


def _files(name: str, given: Arguments) -> list[str]:
    if "--field=" not in _OPTIONS[name]:
        return given.values("-F", "--body-file", "--notes-file")
    typed = (field.partition("=")[2] for field in given.values("-F", "--field"))
    return [*given.values("--input"), *(value[1:] for value in typed if value.startswith("@"))]

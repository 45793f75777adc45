"""Fixes what an outward call stands on, at the moment when the agent makes it."""

import asyncio
import os
import re
from collections.abc import Callable, Container, Mapping
from functools import partial
from pathlib import Path

from daemon.approvals.model import Pinned
from daemon.base.masking import mask, mask_card
from daemon.base.text import count, fingerprint, visible
from daemon.gate.model import NOT_IN_THIS_FORM
from daemon.plugin import Call, Context, Refusal, excerpt
from daemon.stakes.commits import HEADS, TAGS, Move, effect
from sentinels.loop import work
from sentinels.loop.checkout import git, refs, resolve
from sentinels.loop.model import Run
from sentinels.loop.outward import owner, plan, reports, transfers
from sentinels.loop.outward.model import Errand, Transfer, Upstream
from sentinels.loop.outward.owner import GitSettings
from sentinels.loop.outward.pushes import Push, Refspec
from sentinels.loop.settings import Settings

MOST_OBJECTS = 20  # branches and tags that one call brings along
LARGEST_FILE = 2**17
SHOWN_TEXT = 1500
SHOWN_PATHS = 5

_NEVER = "This command has not run, and it is not queued"
_COMMIT_FIRST = (
    "One exception: it pushes nothing that is uncommitted, and you have such changes. If they "
    "belong in it, commit them and make the same calls again."
)
_MAY_BE_REWORDED = re.compile(r"\bgit (?:\S+ ){0,4}push\b|\b(?:gh|glab) (?:pr|mr|issue|api)\b")
# A file of text that no program takes for settings, by a path that stays below its folder.
_TEXT_FILE = re.compile(r"(?:\./)?(?:(?!\.git/)\.?\w[\w.-]*/)*\w[\w.-]*\.(?:md|txt|json)", re.I)


async def pin(context: Context[Settings], run: Run, call: Call) -> Pinned:
    """Raises Refusal, with what the agent should do instead, if it cannot be carried out later."""
    asked = reports.asked_by(context, run.id)
    earlier = [Errand.of(one) for one in asked if one.status in ("pending", "allowed")]
    upstreams = {errand.branch: errand.upstream for errand in earlier if errand.upstream}
    try:
        pushed_to = reports.pushed_to(context, run.id)
        return await asyncio.to_thread(_pin, context, run, call, upstreams, pushed_to)
    except (Refusal, OSError, ValueError) as error:
        cause = excerpt(str(error), 1000).rstrip(".")
        opening = NOT_IN_THIS_FORM if _MAY_BE_REWORDED.search(call.command) else _NEVER
        raise Refusal(f"{opening}: {cause}.") from None


def _pin(
    context: Context[Settings],
    run: Run,
    call: Call,
    upstreams: Mapping[str, Upstream],
    pushed_to: Container[str],
) -> Pinned:
    if call.abridged:
        raise Refusal("it is too long. Make its text shorter")
    if mask_card(call.command, "bash") != call.command:
        raise Refusal("it holds what looks like a secret, which no card may show. Leave that out")
    if not run.baseline:
        raise Refusal("the run is in no git repository")
    root = run.baseline.root
    pinning = _Pinning(
        project=run.project if run.worktree else root,
        checkout=root,
        upstreams=upstreams,
        pushed_to=pushed_to,
        git_as_run=partial(work.git_as_run, context, run) if run.worktree else partial(git, root),
        # The owner's own repository has it already, and the carrier sees to it that it is kept.
        bring_in=partial(work.bring_in, context, run) if run.worktree else partial(resolve, root),
    )
    pipelines = context.policy.literal(call.command, pinning.outputs)
    return pinning.fix(plan.make(pipelines, call.cwd or run.workdir))


def _aim(wanted: plan.Plan, errand: Errand) -> str:
    """Plain pushes are alike if they move the same refs. Other calls, by their words and branch."""
    targets = sorted({transfer.tracking_ref for transfer in errand.transfers})
    if wanted.forge_calls or any(push.forced or push.dry for push in wanted.pushes):
        return fingerprint(targets, errand.script, errand.branch, errand.folder)
    return fingerprint(targets)


class _Pinning:
    """Gathers one errand and the note for its card. All of this blocks.

    The names and ids are the run's word. What the note says of them comes from the owner's
    repository, out of which the push is made.
    """

    def __init__(
        self,
        *,
        project: str,
        checkout: str,
        upstreams: Mapping[str, Upstream],
        pushed_to: Container[str],
        git_as_run: Callable[..., str],
        bring_in: Callable[[str], str],
    ) -> None:
        self._project = project
        self._checkout = checkout
        self._pushed_to = pushed_to
        self._git_as_run = git_as_run
        self._bring_in = bring_in
        self._settings = GitSettings.read(project)
        listed = owner.listed_refs(git_as_run(*owner.listing(HEADS, TAGS)))
        # Git would push a ref that is called HEAD in place of the commit that the card names.
        self._seen = {ref: id_ for ref, id_ in listed.items() if not ref.endswith("/HEAD")}
        head, _, ref = git_as_run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").partition(
            "\n"
        )
        if not re.fullmatch(r"[0-9a-f]{40,64}", head):
            raise Refusal("HEAD is no commit")
        self._head = head
        ref = ref.strip()
        self._branch = (
            ref.removeprefix(HEADS) if ref.startswith(HEADS) and ref in self._seen else ""
        )
        self._refs = {ref: head} if self._branch else {}
        self._upstream = upstreams.get(self._branch)
        if self._upstream:
            self._settings.values.update(self._upstream.as_settings(self._branch))
        self._held: dict[str, str] = {}  # full ids, by those that were given
        self._transfers: list[Transfer] = []
        self._leases: dict[str, str] = {}
        self._remotes: dict[str, str] = {}
        self._lines: list[str] = []
        self._moves: list[tuple[Transfer, bool]] = []  # those that are not dry, and if forced
        self._moves_unnamed_branch = False  # one of the owner's, as `git push` does on main

    @property
    def outputs(self) -> dict[tuple[str, ...], str]:
        """What the commands print that agents write in place of the branch or the commit."""
        outputs: dict[tuple[str, ...], str] = {("git", "rev-parse", "HEAD"): self._head}
        if re.match(r"\w", self._branch):  # `+main` would force, and `--force` too
            outputs["git", "branch", "--show-current"] = self._branch
            outputs["git", "rev-parse", "--abbrev-ref", "HEAD"] = self._branch
            outputs["git", "symbolic-ref", "--short", "HEAD"] = self._branch
        return outputs

    def fix(self, wanted: plan.Plan) -> Pinned:
        folder, *_ = [self._inside(one) for one in (wanted.folder, *wanted.git_folders)]
        where = f"on {self._branch}" if self._branch else "on no branch"
        self._lines.append(f"Commit {self._described(self._hold(self._head))}, {where}")
        for push in wanted.pushes:
            self._add_push(push)
        if wanted.pushes:
            self._settings.guard(self._checkout)
        if uncommitted := self._uncommitted():
            self._lines.append(f"⚠️ Not committed, and so not pushed: {uncommitted}")
        files = []
        for call in wanted.forge_calls:
            self._add_forge(call.hosts)
            files += [self._add_file(folder, name) for name in call.files]
        if self._upstream and self._upstream.target != self._branch:
            self._lines.append(f"It tracks {self._upstream.target} of {self._upstream.remote}")
        for name, address in self._remotes.items():
            self._lines.append(f"Remote {name}: {address or 'you have none yet; add it first'}")
        names_no_remote = any(not push.remote for push in wanted.pushes)
        errand = Errand(
            project=self._project,
            checkout=self._checkout,
            script=wanted.script,
            head=self._head,
            branch=self._branch,
            upstream=self._upstream,
            refs=self._refs,
            held=tuple(self._held.values()),
            remotes=self._remotes,
            default_remote=self._settings.default_remote(self._branch) if names_no_remote else "",
            transfers=tuple(self._transfers),
            leases=self._leases,
            topics=tuple(call.topic for call in wanted.forge_calls),
            acts_on_pushed=any(call.acts_on_pushed for call in wanted.forge_calls),
            folder=folder if files else ".",
            files=tuple(files),
        )
        return Pinned(
            note=visible("\n".join(dict.fromkeys(self._lines))),
            stakes=tuple(dict.fromkeys(self._effect(*move) for move in self._moves)),
            data=errand.as_data(),
            advice=_COMMIT_FIRST if uncommitted else "",
            aim=_aim(wanted, errand),
            needs_person=self._moves_unnamed_branch,
        )

    def _uncommitted(self) -> str:
        """Names what a push of HEAD leaves behind. In the owner's checkout that may be theirs."""
        pushes_head = any(transfer.source == self._head for transfer in self._transfers)
        if not pushes_head or self._checkout == self._project:
            return ""
        listing = self._git_as_run("status", "--porcelain", "-z", "--no-renames")
        paths = [entry[3:] for entry in listing.split("\0") if entry]
        shown = ", ".join(excerpt(" ".join(path.split()), 80) for path in paths[:SHOWN_PATHS])
        more = len(paths) - SHOWN_PATHS
        return f"{shown} and {more} more" if more > 0 else shown

    def _inside(self, folder: str) -> str:
        """Its path from the checkout's root. Raises Refusal if it is of another repository."""
        root, path = Path(os.path.realpath(self._checkout)), Path(os.path.realpath(folder))
        if path.is_relative_to(root) and path.is_dir():
            below = path.relative_to(root)
            between = (below, *below.parents)[:-1]
            if not any(os.path.lexists(root / part / ".git") for part in between):
                return str(below)
        raise Refusal(f"{folder} is not a folder of this run's repository. Run it in {root}")

    def _hold(self, name: str) -> str:
        """Have the owner's repository keep a commit or tag. Returns its id in full."""
        if name not in self._held:
            if len(self._held) >= MOST_OBJECTS:
                raise Refusal(f"it pushes over {MOST_OBJECTS} branches and tags. Name fewer")
            self._held[name] = self._bring_in(name)
            if not self._held[name].startswith(name):
                raise Refusal(f"{name} is not the id of a commit. Push a branch instead")
        return self._held[name]

    def _owners_git(self, *words: str) -> str:
        return git(self._project, *words, env={"GIT_NO_REPLACE_OBJECTS": "1"})

    def _described(self, revision: str) -> str:
        shown = self._owners_git("log", "-1", "--format=%H %s", f"{revision}^{{commit}}", "--")
        commit, _, subject = shown.partition(" ")
        return f"{commit[:12]} “{excerpt(subject, 100)}”"

    def _add_push(self, push: Push) -> None:
        remote = transfers.remote_of(push, self._branch, self._settings)
        self._remotes[remote] = self._settings.address(remote)
        for refspec in push.refspecs:
            self._add_transfer(push, remote, refspec)
        if push.all_tags or push.follows_tags or self._settings.is_on("push.followtags"):
            self._add_tags(push, remote)

    def _add_transfer(self, push: Push, remote: str, refspec: Refspec) -> None:
        if ref := transfers.source_ref(refspec, self._seen):
            source = self._refs[ref] = self._hold(self._refs.get(ref) or self._seen[ref])
        elif refspec.source == "HEAD":
            source, ref = self._head, HEADS + self._branch if self._branch else ""
        else:
            source = refspec.source and self._hold(refspec.source)
        if refspec.steps:
            source = self._owners_git("rev-parse", "--verify", source + refspec.steps)
        target = transfers.target_of(push, refspec, ref, remote, self._settings)
        transfer = Transfer(remote=remote, target=target, source=source)
        self._transfers.append(transfer)
        if refspec == Refspec("HEAD") and self._is_owners(transfer):
            self._moves_unnamed_branch = True
        if push.sets_upstream and ref == HEADS + self._branch:
            self._upstream = Upstream(remote, target)
        if push.leased:
            tracking = transfer.tracking_ref
            self._leases[tracking] = refs(self._project, tracking).get(tracking, "")
        what = f"Pushes {self._described(source)} to" if source else "Deletes"
        self._lines.append(f"{what} {target} of {remote}")
        if not push.dry:
            self._moves.append((transfer, refspec.forced))

    def _effect(self, transfer: Transfer, forced: bool) -> str:
        """The commits that it sends or takes away. The note has the remote and the newest."""
        remote, target = transfer.remote, transfer.target
        in_full = target if target.startswith("refs/") else HEADS + target
        move = Move(target=in_full, source=transfer.source, forced=forced)
        replaced = {
            other.tracking_ref: other.source
            for other, is_forced in self._moves
            if other.remote == remote and (is_forced or not other.source)
        }
        try:
            tracked = refs(self._project, f"refs/remotes/{remote}/")
            there = transfer.tracking_ref if transfer.tracking_ref in tracked else ""
            return effect(
                self._owners_git, move, there, remote if tracked else "", replaced=replaced
            )
        except Refusal:
            return f"Which commits it would send to {move.name} could not be checked."

    def _is_owners(self, transfer: Transfer) -> bool:
        """Whether its branch is one that the run has not made."""
        if transfer.target.startswith("nightdesk/"):
            return False
        found = refs(self._project, HEADS + transfer.target, transfer.tracking_ref)
        is_by_run = f"{transfer.remote}/{transfer.target}" in self._pushed_to
        return HEADS + transfer.target in found or (
            transfer.tracking_ref in found and not is_by_run
        )

    def _add_tags(self, push: Push, remote: str) -> None:
        tags = {ref: id_ for ref, id_ in self._seen.items() if ref.startswith(TAGS)}
        owners = refs(self._project, TAGS)
        new = [ref for ref, id_ in tags.items() if owners.get(ref) != id_]
        self._refs = tags | self._refs
        verb = "Pushes" if push.all_tags else "May also push"
        for ref in new:
            self._refs[ref] = source = self._hold(tags[ref])
            self._transfers.append(Transfer(remote=remote, target=ref, source=source))
            self._lines.append(f"{verb} {self._described(source)} to {ref} of {remote}")
        if old := len(tags) - len(new):
            self._lines.append(f"{verb} {count(old, 'tag')} of yours to {remote}")

    def _add_forge(self, hosts: tuple[str, ...]) -> None:
        """The program picks among the remotes, and sends its login to any host that is named."""
        self._remotes |= {name: self._settings.address(name) for name in self._settings.remotes}
        for host in hosts:
            as_a_host = re.compile(rf"(?:^|[/@ ]){re.escape(host)}[:/]", re.IGNORECASE)
            if not (host and any(map(as_a_host.search, self._remotes.values()))):
                raise Refusal(f"{host!r} is not a host of the owner's remotes. Leave it out")

    def _add_file(self, folder: str, name: str) -> str:
        """Its path from the root. Only the commit's own copy of it is ever read outside."""
        path = os.path.normpath(os.path.join(folder, name))
        is_text = _TEXT_FILE.fullmatch(name) and _TEXT_FILE.fullmatch(path)
        entry = self._owners_git("ls-tree", "--full-tree", self._head, path) if is_text else ""
        is_plain_file = entry.startswith(("100644 ", "100755 "))
        if not is_plain_file or self._git_as_run("status", "--porcelain", "--", f":/{path}"):
            raise Refusal(
                f"it reads {name}, which is not a committed .md, .txt or .json file, named by a "
                "relative path. Give the text inline, as in --body \"$(cat <<'EOF' … EOF)\""
            )
        if int(self._owners_git("cat-file", "-s", f"{self._head}:{path}")) > LARGEST_FILE:
            raise Refusal(f"{name} is too large to be posted. Make it shorter")
        text = self._owners_git("cat-file", "blob", f"{self._head}:{path}")
        if mask(text) != text:
            raise Refusal(f"{name} holds what looks like a secret. Take that out")
        quoted = "".join(f"\n> {line}" for line in excerpt(text, SHOWN_TEXT).splitlines())
        self._lines.append(f"{path}, as in that commit:{quoted}")
        return path

"""What a `git push` would send, and where."""

from daemon.base.text import count
from daemon.base.urls import without_credentials
from daemon.stakes.commits import AS_OF, HEADS, TAGS, Move, commits, effect
from daemon.stakes.git_settings import RemoteSettings
from daemon.stakes.ground import Git, Ground, arguments
from daemon.stakes.model import NotKnown
from daemon.stakes.refspecs import Destination
from daemon.stakes.steps import Step
from daemon.stakes.wording import MOST_NAMED, first_of, one_line

MOST_WATCHED = 50  # refs whose files are read again when a script's request is allowed

_OPTIONS = """-u --set-upstream -f --force --force-with-lease? --force-if-includes -d --delete --all
--branches --mirror --prune --tags --follow-tags --no-follow-tags --atomic -n --dry-run -q --quiet
-v --verbose --porcelain --progress --no-progress --verify --no-verify --signed? -4 -6 -o=
--push-option= --repo="""
_MOVES_NO_REF = ("git add", "git stage", "git rm", "git mv", "git restore", "git clean", "rm")
# After any other git command, the push may be of another branch or to another remote.
_KEEPS_BRANCH = (
    *("git commit", "git merge", "git pull", "git fetch", "git reset", "git revert", "git push"),
    *("git cherry-pick", "git rebase", "git tag", "git stash", "git stash pop", "git apply"),
)
_LEAVES_REMOTES = ("git checkout", "git switch", "git branch")


def describe(step: Step, ground: Ground) -> str:
    git = ground.git_of(step)
    given = arguments(step, _OPTIONS)
    if given.has("-n", "--dry-run"):
        return "The push is a dry run, and sends nothing."
    named = [*given.operands, *given.values("--repo")]
    unsettling = [
        name
        for name in step.earlier
        if name.partition(" ")[0] == "git" and name not in (*_MOVES_NO_REF, *_KEEPS_BRANCH)
    ]
    if unsettling and not (named and set(unsettling) <= set(_LEAVES_REMOTES)):
        raise NotKnown(f"`{one_line(unsettling[0])}` runs first")
    settings = RemoteSettings(git, git("config", "--list", "-z").split("\0"))
    remote = named[0].text if named else settings.default_remote(git.branch)
    where = _where(remote, settings)
    ground.vouch("remote", where)
    git.rest_on("config")
    destination = Destination(git, settings, remote)
    try:
        if unsettling:
            ground.vouch("head", git.resolve("HEAD"))
            raise NotKnown(f"`{one_line(unsettling[0])}` runs first")
        moves = destination.moves(given)
    except NotKnown as cause:
        ground.vouch(str(cause))
        git.rest_on("HEAD")
        return f"{where}\nWhich commits it sends, and to which branch, is not known: {cause}."
    head = ("HEAD", HEADS + git.branch) if destination.goes_by_head or not named else ()
    git.rest_on(*head, *destination.sources[:MOST_WATCHED])
    caveat = step.caveat(_MOVES_NO_REF, [f"{git.root}/.git"])
    lines = [where, caveat, *_effects(moves, destination, git, ground, is_sure=not caveat)]
    if destination.is_mirrored(given):
        lines.append("⚠️ As a mirror, it also deletes every other ref there that is not here.")
    follows = given.has("--follow-tags") or settings.is_on("push.followtags")
    if follows and not given.has("--no-follow-tags"):
        lines.append("It also sends the annotated tags of those commits and their ancestors.")
    return "\n".join(filter(None, lines))


def _where(remote: str, settings: RemoteSettings) -> str:
    if address := settings.address(remote):
        return f"Pushes to {one_line(remote)}, at {one_line(address, 300)}"
    address = one_line(without_credentials(settings.rewritten(remote)), 300)
    return f"Pushes to {address}, which is none of the repository's remotes."


def _effects(
    moves: list[Move], destination: Destination, git: Git, ground: Ground, *, is_sure: bool
) -> list[str]:
    def before(move: Move) -> str:
        return destination.refs.get(destination.tracking.get(move.target, ""), "")

    remote = destination.remote
    for move in moves:
        ground.vouch(remote, vars(move), before(move) if move.forced or not move.source else "")
    fetched = remote if destination.tracking else ""
    replaced = {
        destination.tracking[move.target]: move.source
        for move in moves
        if move.target in destination.tracking and (move.forced or not move.source)
    }
    lines = []
    tags = [move for move in moves if move.target.startswith(TAGS) and move.source]
    if len(tags) > 1:
        moves = [move for move in moves if not (move.target.startswith(TAGS) and move.source)]
        lines.append(_tags(tags, fetched, git))
    if len(moves) > 1 and is_sure:
        moves = [move for move in moves if move.source != before(move) or not move.source]
    # What may take commits away comes first, so that it is not among those left out.
    moves.sort(key=lambda move: (bool(move.source), not (move.forced and before(move))))
    for move in moves[:MOST_NAMED]:
        there = destination.tracking.get(move.target, "")
        lines.append(effect(git, move, there, fetched, is_sure=is_sure, replaced=replaced))
    if rest := [move.name for move in moves[MOST_NAMED:]]:
        lines.append(f"It also changes these there, which were not checked: {first_of(rest)}.")
    return lines or [f"It changes no branch there, {AS_OF}."]


def _tags(tags: list[Move], fetched: str, git: Git) -> str:
    names = first_of([move.target.removeprefix(TAGS) for move in tags])
    text = f"Sends whichever of {count(len(tags), 'tag')} the remote lacks: {names}."
    if any(move.forced for move in tags):
        text += "\n⚠️ Forced: which tags it would replace there is not known."
    sources = {move.source for move in tags}
    if fetched and (sent := commits(git, *sources, "--not", f"--remotes={fetched}")):
        text += f"\nThey bring {sent} that no branch there has, {AS_OF}:{sent.listing}"
    return text

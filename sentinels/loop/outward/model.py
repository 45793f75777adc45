"""An outward call that is put off, with all that is needed to carry it out later."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from daemon.plugin import Approval


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """One ref that a push would change."""

    remote: str
    target: str  # a branch by its name, and anything else by its full ref
    source: str  # an object's id. Empty: the target is deleted

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.target}"


@dataclass(frozen=True)
class Upstream:
    remote: str
    target: str

    def as_settings(self, branch: str) -> dict[str, str]:
        return {
            f"branch.{branch}.remote": self.remote,
            f"branch.{branch}.merge": f"refs/heads/{self.target}",
        }


@dataclass(frozen=True, kw_only=True)
class Errand:
    """It is equal for the same call on the same commits, which therefore gets no second card."""

    project: str  # the owner's checkout
    checkout: str  # where the run wrote, which may be the same
    script: str
    head: str
    branch: str  # empty if HEAD is detached
    upstream: Upstream | None  # the branch's, as `git push -u` has set it in this run
    refs: dict[str, str]  # the branches and tags that it needs, with their ids
    held: tuple[str, ...]  # the objects that the owner's repository keeps for it
    remotes: dict[str, str]  # where each that it may use leads, as the card says
    default_remote: str  # for a push that names none
    transfers: tuple[Transfer, ...]
    leases: dict[str, str]  # what --force-with-lease expects of these tracking refs
    topics: tuple[str, ...]  # of its calls of gh and glab
    acts_on_pushed: bool  # one of those does
    folder: str  # inside the checkout: where `files` are looked up
    files: tuple[str, ...]  # of the commit, from its root: those that it takes text from

    @property
    def push_of_head(self) -> Transfer | None:
        """To a branch."""
        branches = (one for one in self.transfers if not one.target.startswith("refs/"))
        return next((one for one in branches if one.source == self.head), None)

    def builds_on(self, earlier: "Errand") -> bool:
        """Whether it matters which of the two is carried out first."""
        targets = {transfer.tracking_ref for transfer in self.transfers}
        if any(transfer.tracking_ref in targets for transfer in earlier.transfers):
            return True
        needs_commits = any(topic not in ("issue", "label") for topic in self.topics)
        same_topic = not set(self.topics).isdisjoint(earlier.topics)
        return same_topic or (needs_commits and bool(earlier.transfers))

    def as_data(self) -> dict[str, str]:
        return {"errand": _ERRAND.dump_json(self).decode()}

    @staticmethod
    def of(approval: Approval) -> "Errand":
        assert approval.subject.pinned
        return _ERRAND.validate_json(approval.subject.pinned.data["errand"])


_ERRAND = TypeAdapter(Errand)

"""All that a judgement depends on besides the call itself."""

from dataclasses import dataclass

from daemon.base.calls import within
from daemon.config.model import BareProfile, Guard, Profile
from daemon.policy.rule_set import RuleSet

# Stands for a home on another machine whose place is not known. People are shown `~`.
UNKNOWN_HOME = "/~"


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The settings as they apply to one asker. It can be pickled, and judged in a worker."""

    project: str
    remote: bool  # its paths are another machine's or a cell's, and are never looked up here
    home: str  # the user's
    desk_home: str  # nightdesk's own
    port: int  # likewise
    protected: tuple[str, ...]  # the agents' hook settings
    profile: Profile
    relaxed: frozenset[Guard]
    allow: RuleSet
    ask: RuleSet
    deny: RuleSet
    in_cell: bool = False
    holder: str = ""  # names the folder of the attachments that are the asker's own
    allow_unless_risky: RuleSet | None = None  # `allow`, and the rules that a run has adopted
    denied_paths: tuple[str, ...] = ()  # of the calls that the owner denied earlier in this turn
    temporary: tuple[str, ...] = ()  # the temporary folders of this machine, the longest first
    scratch: tuple[str, ...] = ()  # what the asker's earlier calls created there
    made: tuple[tuple[str, str], ...] = ()  # the files that its tools made, and their last stamps
    stashes: tuple[str, ...] = ()  # the commits of the stash entries that it made

    @property
    def bare_profile(self) -> BareProfile:
        """For a call that no cell contains."""
        return "commit" if self.profile == "confined" else self.profile

    @property
    def has_objections(self) -> bool:
        """Whether the owner has spoken against any call at all."""
        return bool(self.deny.rules or self.ask.rules or self.denied_paths)

    def is_cells_temporary(self, path: str) -> bool:
        """A cell has a /tmp of its own."""
        return self.in_cell and path.startswith("/tmp/") and not within(path, self.project)

    def relative(self, path: str) -> str:
        """Relative to the project if it lies in it, and otherwise as it is."""
        return path[len(self.project) + 1 :] if within(path, self.project) else path

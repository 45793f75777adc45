"""What tells one conversation from the others in its project: its task and its branch."""

import re

from daemon.base.calls import within
from daemon.base.git_files import branch_in, checkout_around, git_directory
from daemon.base.masking import excerpt
from daemon.base.prompts import is_automatic
from daemon.base.tags import names_a_goal, tags

LONGEST_TASK = 200

_ANSWERS = re.compile(r"\W*(yes|yeah|yep|no|nope|ok|okay|sure|thanks|thank you)\b", re.IGNORECASE)
_NO_BRANCH = ".invalid"  # what HEAD names where git keeps its refs in a reftable


def task_after(task: str, prompt: str) -> str:
    """A prompt replaces the task unless it only answers, asks, or lets the work go on."""
    if is_automatic(prompt):
        return task
    words = " ".join(excerpt(prompt, 2 * LONGEST_TASK).split())
    has_subject = names_a_goal(words) or (bool(tags(words)) and words.count(" ") >= 2)
    is_follow_up = words.endswith("?") or _ANSWERS.match(words)
    is_new_task = has_subject and not is_follow_up
    return excerpt(words, LONGEST_TASK) if is_new_task or not task else task


def branch_of(project: str, cwd: str) -> str:
    """The project's branch, or that of its worktree at `cwd`. Empty if none is known."""
    try:
        own = git_directory(project)
        here = git_directory(checkout_around(cwd or project) or project)
        branch = branch_in(here if within(here, f"{own}/worktrees") else own)
    except (OSError, ValueError):
        return ""
    # An agent can write any text into HEAD, and it would lead the agent's cards.
    if branch == _NO_BRANCH or " " in branch or not branch.isprintable():
        return ""
    return excerpt(branch, 100)

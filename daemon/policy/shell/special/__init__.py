"""Programs whose arguments are too irregular for a table.

A handler returns what the command may print, or None to have its operands judged by the table.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.shell.special import data, finding, git, system, wrappers
from daemon.policy.shell.values import Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands, Site

HANDLERS: dict[str, Callable[["Commands", Invocation, "Site"], Value | None]] = {
    "cat": data.cat,
    "copy": data.copy,
    "echo": system.echo,
    "env": wrappers.env,
    "evaluate": wrappers.evaluate,
    "find": finding.find,
    "git-checkout": git.git_checkout,
    "git-push": git.git_push,
    "git-rev-parse": git.git_rev_parse,
    "installer": wrappers.installer,
    "interpreter": wrappers.interpreter,
    "joined": wrappers.joined,
    "jq": data.jq,
    "printenv": system.printenv,
    "printf": system.printf,
    "project-tool": wrappers.project_tool,
    "ps": system.ps,
    "python": wrappers.python,
    "sed": data.sed,
    "shell": wrappers.shell,
    "sql-client": data.sql_client,
    "tar": data.tar,
    "test": system.test,
    "xargs": finding.xargs,
    "yq": data.yq,
    "paths": lambda *_: None,  # undoes `wraps`
}

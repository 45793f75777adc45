"""Programs whose arguments are too irregular for a table.

`special` in the catalogue names a handler here. It is called once the program's level and options
are judged. It returns what the command may print, or None to have its operands judged by the table.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from daemon.policy.programs import Invocation
from daemon.policy.shell.special import data, files, find, git, system, wrappers
from daemon.policy.shell.values import Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands

HANDLERS: dict[str, Callable[["Commands", Invocation, Site], Value | None]] = {
    "cat": data.cat,
    "copy": files.copy,
    "dd": files.dd,
    "echo": system.echo,
    "env": wrappers.env,
    "evaluate": wrappers.evaluate,
    "find": find.find,
    "git-checkout": git.git_checkout,
    "git-clean": git.git_clean,
    "git-push": git.git_push,
    "git-restore": git.git_restore,
    "git-takes-commits": git.git_takes_commits,
    "git-rev-parse": git.git_rev_parse,
    "git-rm": git.git_rm,
    "git-stash": git.git_stash,
    "git-stash-pop": git.git_stash_pop,
    "git-unstages": git.git_unstages,
    "installer": wrappers.installer,
    "interpreter": wrappers.interpreter,
    "joined": wrappers.joined,
    "jq": data.jq,
    "mktemp": files.mktemp,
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
    "xargs": find.xargs,
    "yq": data.yq,
    "paths": lambda *_: None,  # for a `when` that takes a program's handler away
}

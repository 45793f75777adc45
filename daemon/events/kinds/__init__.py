"""Every kind of event that the core writes or that plug-ins share, by topic."""

from daemon.events.kinds.approvals import *  # noqa: F403
from daemon.events.kinds.budget import *  # noqa: F403
from daemon.events.kinds.checkpoints import *  # noqa: F403
from daemon.events.kinds.conversations import *  # noqa: F403
from daemon.events.kinds.daemon import *  # noqa: F403
from daemon.events.kinds.jobs import *  # noqa: F403
from daemon.events.kinds.network import *  # noqa: F403
from daemon.events.kinds.work import *  # noqa: F403

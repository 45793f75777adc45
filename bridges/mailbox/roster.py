"""Who is there: agents and clients that beat, and the conversations that the daemon knows."""

import sqlite3

from bridges.mailbox.kinds import AgentRegistered
from bridges.mailbox.wire import Heartbeat, MailAgent, Registration
from daemon.base.clock import iso
from daemon.plugin import Context, Conversation

ONLINE = 60  # seconds since it was last seen
BEAT_GAP = 5  # a heartbeat that follows another sooner is not stored
CLIENTS_KEPT = 86400
ONLINE_IN_TURN = 3600  # a conversation has no heartbeat, and one call may take long

_STATUS = {"idle": "idle", "working": "running", "waiting": "waiting_user"}


def _registered(row: sqlite3.Row, now: float) -> MailAgent:
    seen = iso(row["seen"])
    return MailAgent.model_validate(
        {
            **row,
            "agent_id": row["id"],
            "last_activity_at": seen,
            "last_seen_at": seen,
            "online": now - row["seen"] < ONLINE,
            "source": "http",
        }
    )


def _attached(who: Conversation, now: float) -> MailAgent:
    return MailAgent(
        agent_id=who.id,
        name=who.label,
        role=who.agent,
        session_id=who.session,
        status=_STATUS[who.state],
        current_task=who.focus or None,
        iterations=who.turn,
        tool_calls=0,
        last_activity_at=iso(who.seen),
        last_seen_at=iso(who.seen),
        online=now - who.seen < (ONLINE if who.state == "idle" else ONLINE_IN_TURN),
        pid=0,
        source="conversation",
    )


class Roster:
    """Keeps registrations and heartbeats, and lists live conversations among the agents."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._now = context.now

    def agents(self) -> list[MailAgent]:
        """Most recently seen first."""
        now = self._now()
        rows = self._store.all("SELECT * FROM mailbox_agents ORDER BY seen DESC")
        found = {row["id"]: _registered(row, now) for row in rows}
        for who in self._context.conversations.live():
            found.setdefault(who.id, _attached(who, now))
        return sorted(found.values(), key=lambda agent: agent.last_seen_at, reverse=True)

    def register(self, agent: Registration) -> None:
        with self._store.transaction():
            self._store.execute("DELETE FROM mailbox_agents WHERE id = ?", (agent.agent_id,))
            self._store.insert(
                "mailbox_agents",
                id=agent.agent_id,
                name=agent.name,
                role=agent.role or None,
                session_id=agent.session_id or "external",
                pid=agent.pid,
                seen=self._now(),
            )
            self._context.emit(AgentRegistered(role=agent.role or None), agent.agent_id)

    def beat(self, beat: Heartbeat) -> None:
        """An agent that is not known is registered by it, if it gives its name and session."""
        now = self._now()
        last = self._store.value("SELECT beat FROM mailbox_agents WHERE id = ?", (beat.agent_id,))
        is_new = last is None
        if is_new and not (beat.name and beat.session_id):
            return
        if not is_new and abs(now - last) < BEAT_GAP:
            return
        given = beat.model_dump(exclude_unset=True, exclude_none=True, exclude={"agent_id"})
        # Empty text clears the current tool or task, and leaves any other field as it is.
        changes = {k: v for k, v in given.items() if v != "" or k.startswith("current_")}
        with self._store.transaction():
            if is_new:
                agent = Registration.model_construct(agent_id=beat.agent_id, name=beat.name, pid=0)
                self.register(agent)
            self._store.update("mailbox_agents", beat.agent_id, **changes, seen=now, beat=now)

    def register_client(self, client: str) -> None:
        self._store.execute("REPLACE INTO mailbox_clients VALUES (?, ?, 0)", (client, self._now()))

    def client_beat(self, client: str) -> None:
        sql = (
            "UPDATE mailbox_clients SET seen = ?1, beat = ?1 WHERE id = ?2 AND abs(?1 - beat) >= ?3"
        )
        self._store.execute(sql, (self._now(), client, BEAT_GAP))

    def purge_clients(self, silent_for: float = ONLINE) -> int:
        sql = "DELETE FROM mailbox_clients WHERE seen <= ?"
        return self._store.execute(sql, (self._now() - silent_for,)).rowcount

    def sweep(self) -> None:
        self._store.execute("DELETE FROM mailbox_agents WHERE seen <= ?", (self._now() - ONLINE,))
        self.purge_clients(CLIENTS_KEPT)

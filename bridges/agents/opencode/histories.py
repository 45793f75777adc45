"""Forks a session: it is read from OpenCode's database, and imported again under new ids."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bridges.agents.opencode import launch
from bridges.agents.opencode.cell import variables
from bridges.agents.opencode.owner import Owner
from bridges.agents.opencode.settings import PROGRAM, Settings
from daemon.agents.confined.errands import PATIENCE, output_in_cell, run_outside
from daemon.agents.confined.lodging import lodging
from daemon.agents.histories import put
from daemon.base.text import new_id
from daemon.execution.cell import Cell
from daemon.plugin import Refusal, excerpt

# The start of an id orders it, and the rest is random.
_ID = re.compile(r'(?<=")((?:ses|msg|prt)_[0-9a-f]{12}\w{4})\w{10}(?=")')
_UNSPENT = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
_NO_DIALOGS = [
    {"permission": name, "pattern": "*", "action": "deny"}
    for name in ("question", "plan_enter", "plan_exit")
]


@dataclass(frozen=True)
class Sessions:
    settings: Settings

    def has(self, session: str) -> bool:
        return bool(self._rows("SELECT id FROM session WHERE id = ?", session))

    def copy(self, session: str) -> str:
        messages: dict[str, Any] = {}
        sql = """SELECT message.id, message.data, part.id, part.data FROM message
            JOIN part ON message_id = message.id WHERE message.session_id = ? ORDER BY 1, 3"""
        for message, facts, part, content in self._rows(sql, session):
            info = {**json.loads(facts), "id": message, "sessionID": session}
            info |= {"cost": 0, "tokens": _UNSPENT} if "tokens" in info else {}
            parts = messages.setdefault(message, {"info": info, "parts": []})["parts"]
            ids = {"id": part, "messageID": message, "sessionID": session}
            if "tokens" not in (said := json.loads(content)):
                parts.append(said | ids)
        info = {"id": session, "slug": "fork", "title": "nightdesk", "permission": _NO_DIALOGS}
        info |= {"version": PROGRAM.lowest_version, "time": {"created": 0, "updated": 0}}
        return json.dumps({"info": info, "messages": [*messages.values()]}) if messages else ""

    def fork(self, history: str, cwd: str, cell: Cell | None) -> str:
        history = _ID.sub(rf"\g<1>{new_id(10)}", history)
        program = Path(PROGRAM.find(self.settings) or self.settings.command).resolve()
        owner = Owner(self.settings)
        with TemporaryDirectory() as scratch:
            file = (cell.agent_home if cell else Path(scratch)) / "fork.json"
            put(file, history, cell)
            argv = ["env", "-C", cwd] * bool(cell) + [str(program), "import", "--pure", str(file)]
            if cell:
                env = variables(cell, owner) | launch.VARIABLES
                output_in_cell(cell, argv, lodging(cell, program).overlays, env)
            else:
                done = run_outside(
                    argv, cwd=cwd, env=owner.env | launch.VARIABLES, timeout=PATIENCE
                )
                if not done or done.returncode:
                    cause = excerpt(done.stderr, 300) if done else "it took too long"
                    raise Refusal(f"OpenCode could not import the conversation: {cause}")
        return str(json.loads(history)["info"]["id"])

    def _rows(self, sql: str, session: str) -> list[Any]:
        if not (file := self.settings.without_env().data_folder() / "opencode.db").is_file():
            return []
        try:
            with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
                return database.execute(sql, [session]).fetchall()
        except sqlite3.Error as error:
            raise Refusal(f"{file} cannot be read: {error}") from None

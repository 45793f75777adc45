"""Takes usage and spent quotas from Claude Code's transcripts."""

import asyncio
import contextlib
import glob
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from bridges.agents.claude_code.calls import Json
from bridges.agents.claude_code.settings import NAME, config_folder
from daemon.plugin import Context, Conversation, Quota, TranscriptFormat, Usage

# Claude Code writes its transcript a moment after the hook that tells of a reply.
SOON = 0.15
LATER = (1.0, 4.0)


def usage_of(message: Json, at: float | None = None) -> Usage:
    """Keyed by the message's id, which every repetition of it keeps, in whichever file."""
    counts = message["usage"]
    return Usage(
        key=str(message["id"]),
        model=str(message["model"]),
        input=int(counts.get("input_tokens") or 0),
        output=int(counts.get("output_tokens") or 0),
        cache_read=int(counts.get("cache_read_input_tokens") or 0),
        cache_write=int(counts.get("cache_creation_input_tokens") or 0),
        at=at,
    )


def quotas_of(info: Json) -> Iterator[Quota]:
    windows = dict(info.get("unifiedWindows") or {})
    if info.get("status") == "rejected" and info.get("resetsAt"):
        windows[info.get("rateLimitType")] = {"utilization": 1, "resetsAt": info["resetsAt"]}
    for name, window in windows.items():
        if name in ("five_hour", "seven_day"):
            yield Quota(
                window="five_hour" if name == "five_hour" else "weekly",
                percent=round(float(window["utilization"]) * 100, 2),
                resets_at=float(window["resetsAt"]),
            )


def parse_row(row: dict[str, Any], _: dict[str, Any]) -> Iterator[Usage | Quota]:
    if row.get("type") == "assistant":
        yield from quotas_of(row.get("quotaLimits") or {})
        at = datetime.fromisoformat(row["timestamp"]).timestamp() if "timestamp" in row else None
        if (usage := usage_of(row["message"], at)).tokens:
            yield usage


TRANSCRIPT = TranscriptFormat(parse_row, (b'"usage"',))


def find_transcripts(folder: Path, session: str) -> list[str]:
    if "\0" in session:
        return []
    return glob.glob(f"{glob.escape(str(folder))}/projects/*/{glob.escape(session)}.jsonl")


async def read_session(
    context: Context, who: Conversation, path: str, form: TranscriptFormat = TRANSCRIPT
) -> None:
    """A session's transcript, and those of its subagents."""
    pattern = f"{glob.escape(path.removesuffix('.jsonl'))}/subagents/**/*.jsonl"
    for file in (path, *await asyncio.to_thread(glob.glob, pattern, recursive=True)):
        await context.transcripts.catch_up(who, file, form)


class Follower:
    """Reads a transcript in the background for a few seconds after each hook, then rests."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._heard: dict[str, asyncio.Event] = {}

    def follow(self, who: Conversation, path: str) -> None:
        if who.host or not path.endswith(".jsonl") or "\0" in path:
            return
        if path in self._heard:
            self._heard[path].set()
        else:
            self._heard[path] = asyncio.Event()
            self._context.spawn(self._read(who, path))

    async def make_up_for_downtime(self) -> None:
        """A session may have ended while the daemon was down, and then sends no further hook."""
        for who in self._context.conversations.live():
            if who.agent == NAME and not (who.host or who.run):
                for path in await asyncio.to_thread(find_transcripts, config_folder(), who.session):
                    self.follow(who, path)

    async def _read(self, who: Conversation, path: str) -> None:
        heard, later = self._heard[path], list(LATER)
        try:
            while True:
                await asyncio.sleep(SOON)
                if heard.is_set():
                    heard.clear()
                    later = list(LATER)
                await read_session(self._context, who, path)
                if later:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(heard.wait(), later.pop(0))
                elif not heard.is_set():
                    return
        except sqlite3.Error as error:
            self._context.log.warning("usage waits for the next hook", cause=str(error))
        finally:
            del self._heard[path]

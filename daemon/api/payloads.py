"""Reads a hook's payload. A large one is read in a worker, and only an abridgement comes back.

So the event loop never handles more of a call than a card can show, whatever the agent sends.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from daemon.agents.fields import Json
from daemon.agents.hooks.fired_hook import HookRequest
from daemon.api.routing import Request, parse_object
from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.base.text import fingerprint
from daemon.execution.workers import Workers, WorkFailed

Translate = Callable[[Json], Call]

SMALL = 64 * 1024  # bytes
LONGEST = 256 * 1024  # bytes as JSON, of a payload and of each part of a call
LONGEST_NAME = 4097
MOST_KEYS = 100
PATIENCE = 8.0


async def read_hook(workers: Workers, request: Request, translate: Translate) -> HookRequest:
    payload, call = await _read_payload(workers, request, translate)
    return HookRequest(
        payload=payload,
        call=call,
        connection=request.connection,
        host=request.principal.host,
        run=request.run,
        confined=bool(request.principal.run),
        parent=request.hook_parent,
        shares_pids=request.shares_pids,
        env=request.hook_env,
    )


async def _read_payload(
    workers: Workers, request: Request, translate: Translate
) -> tuple[Json, Call]:
    content = await request.read()
    if len(content) <= SMALL:
        payload = parse_object(content)
        return payload, translate(payload)
    try:
        return await workers.run(read_large, content, translate, patience=PATIENCE)
    except WorkFailed as failure:
        message = f"this large payload could not be read: {failure}"
        raise Refusal(message, code="INTERNAL_ERROR", status=500) from None


def read_large(content: bytes, translate: Translate) -> tuple[Json, Call]:
    """The call is translated from the whole payload, and only then cut."""
    payload = parse_object(content)
    call = translate(payload)
    brief = replace(
        call,
        tool=_cut(call.tool, LONGEST_NAME),
        cwd=_cut(call.cwd, LONGEST_NAME),
        command=_cut(call.command, LONGEST),
        paths=call.paths if len(repr(call.paths)) <= LONGEST else (),
        url=_cut(call.url, LONGEST),
        text=_cut(call.text, LONGEST),
        questions=call.questions if len(repr(call.questions)) <= LONGEST else (),
        arguments=abridge(call.arguments, LONGEST),
    )
    return abridge(payload, LONGEST), replace(brief, abridged=brief != call)


def abridge(values: Json, room: int) -> dict[str, Any]:
    """Small values stay whole, and the large ones share what room is left."""
    sizes = {key: _size(value) for key, value in values.items()}
    if sum(sizes.values()) + sum(map(len, values)) <= room:
        return dict(values)
    # Of very many keys the first are kept, since that is where an agent puts its own.
    keys = [key for key in values if len(key) < 200][:MOST_KEYS]
    kept: dict[str, Any] = {}
    for done, key in enumerate(sorted(keys, key=sizes.__getitem__)):
        share = room // (len(keys) - done)
        value = values[key]
        if sizes[key] <= share:
            kept[key] = value
        elif isinstance(value, dict) and share > LONGEST // 8:
            kept[key] = abridge(value, share // 2)
        else:
            kept[key] = _cut(value if isinstance(value, str) else json.dumps(value), share)
        room -= min(sizes[key], share)
    abridged = {key: kept[key] for key in keys}
    if len(keys) < len(values):
        abridged["…"] = f"more keys, {fingerprint(values)}"
    return abridged


def _size(value: object) -> int:
    content = json.dumps(value, ensure_ascii=False).encode()
    # DEL is the one control character that JSON leaves bare. Count it as if it were escaped too.
    return len(content) + 5 * content.count(0x7F)


def _cut(text: str, room: int) -> str:
    """The fingerprint keeps calls apart that differ only in what is left out."""
    start = text[: room + 1]
    if (size := _size(start) - len('""')) <= room:
        return text
    room = len(start) * room // size  # in characters, some of which take several bytes
    # Back to a blank, if one is near: masking would not recognise half a secret.
    blank = max(text.rfind(gap, max(room - 2000, 0), room) for gap in " \n")
    end = blank if blank > LONGEST_NAME else room
    note = f"… {len(text) - end:,} more characters are not shown ({fingerprint(text)})"
    return f"{text[:end]}\n{note}"

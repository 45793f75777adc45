"""The contents of topic-intent files."""

import json
import time

from daemon.base.clock import iso


def ref(kind, text, *evidence, age=0.0):
    at = iso(time.time() - age)
    items = [
        {"kind": how, "sourceMessageId": message, "delta": delta, "at": at}
        | {"userAuthored": "agent" not in how}
        for how, message, delta in evidence or [("extract-user", "m1", 0.4)]
    ]
    return {"kind": kind, "text": text, "lastReinforcedAt": at, "evidence": items}


def topic(*refs):
    return json.dumps({"refs": dict(enumerate(refs))}, indent=1, ensure_ascii=False)

"""Rows of a Claude Code transcript. A thousand tokens of the model's output cost a cent."""

import json
from datetime import UTC, datetime

MODEL = "claude-sonnet-5-6"


def reply(key, output, at, model=MODEL, text="", **more):
    message = {
        "id": key,
        "model": model,
        "content": [{"type": "text", "text": text}],
        "usage": {"output_tokens": output},
    }
    stamp = datetime.fromtimestamp(at, UTC).isoformat()
    return {"type": "assistant", "timestamp": stamp, "message": message, **more}


def total(output, began, usd=None, model=MODEL, **more):
    figures = {"outputTokens": output, "costUSD": output / 100_000 if usd is None else usd}
    return {"type": "cost-state", "startTime": began * 1000, "modelUsage": {model: figures}, **more}


def append(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)

"""Payloads and output rows captured from Claude Code."""

import json
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")


def sample(name, **changes):
    return json.loads((SAMPLES / f"{name}.json").read_text()) | changes


def rows(name):
    return [json.loads(line) for line in (SAMPLES / f"{name}.jsonl").read_text().splitlines()]

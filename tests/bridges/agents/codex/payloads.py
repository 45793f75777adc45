"""Hook payloads as Codex CLI 0.177.3 sends them."""

import json
from pathlib import Path


def sample(name, **changes):
    return json.loads((Path(__file__).parent / "samples" / f"{name}.json").read_text()) | changes

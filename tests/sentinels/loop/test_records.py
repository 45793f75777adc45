import json
from pathlib import Path

from pydantic import TypeAdapter

from sentinels.loop.model import Run


def test_a_stored_run_keeps_its_format():
    stored = Path(__file__).with_name("stored_run.json").read_text()
    adapter = TypeAdapter(Run)
    run = adapter.validate_json(stored)
    assert (run.order.agent, run.order.max_usd, run.order.urgency) == ("codex", 5, "low")
    added_since = {"conversations": [], "undoable": []}
    assert json.loads(adapter.dump_json(run)) == json.loads(stored) | added_since

"""Reads the topic-intent files that instar writes, and weighs them as instar does.

A file holds a topic's refs: its goals, decisions and facts. Each ref lists the evidence for it,
from which a confidence between 0 and 1 follows. Only a ref with enough confidence counts.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, StringConstraints, ValidationError

from daemon.plugin import Model, excerpt
from sentinels.activities.work import Work

LEAST_CONFIDENCE = 0.3
LARGEST_FILE = 4 * 2**20

_NAME = re.compile(r"[0-9]{1,15}\.json")
# The most that all evidence of one kind can add up to.
_CAPS = {"user-reref": 0.3, "extract-agent": 0.1, "agent-reref": 0.05}
_DECAY = {"method": (1, 7), "goal": (2, 14), "audience": (3, 30)}  # days of grace, and half-life
_SLOWEST_DECAY = (30, 180)


class Evidence(Model):
    kind: str = ""
    source_message_id: str | int | None = None
    user_authored: bool = True
    at: AwareDatetime | None = None
    delta: float


class Ref(Model):
    kind: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
    text: str
    last_reinforced_at: AwareDatetime
    evidence: list[Evidence]


class Topic(Model):
    refs: dict[str, Ref]


@dataclass(frozen=True)
class TopicFile:
    """A file as it was last read: its topic, or why it has none."""

    stamp: object  # changes whenever the file does
    topic: Topic | None
    problem: str = ""


def confidence(ref: Ref, now: float) -> float:
    # What only an agent has said never counts, however often it was said.
    most = 1 if any(item.user_authored for item in ref.evidence) else LEAST_CONFIDENCE - 0.01
    undecayed = min(max(_weight(ref.evidence), 0), most)
    grace, half_life = _DECAY.get(ref.kind, _SLOWEST_DECAY)
    days = max(0.0, (now - ref.last_reinforced_at.timestamp()) / 86400 - grace)
    return round(undecayed * math.pow(0.5, days / half_life), 6)


def _weight(evidence: list[Evidence]) -> float:
    """Of one message only the strongest item counts, and of one day only one affirmation."""
    strongest: dict[object, Evidence] = {}
    for item in sorted(evidence, key=lambda item: abs(item.delta)):
        message = id(item) if item.source_message_id is None else item.source_message_id
        strongest[message] = item
    by_kind: defaultdict[str, float] = defaultdict(float)
    affirmed_days = set()
    for item in strongest.values():
        if item.kind == "user-affirm":
            day = item.at.date() if item.at else None
            if day in affirmed_days:
                continue
            affirmed_days.add(day)
        by_kind[item.kind] += item.delta
    return sum(min(total, _CAPS.get(kind, total)) for kind, total in by_kind.items())


def as_work(number: int, topic: Topic, now: float) -> Work:
    refs = [ref for ref in topic.refs.values() if confidence(ref, now) >= LEAST_CONFIDENCE]
    refs.sort(key=lambda ref: ref.last_reinforced_at, reverse=True)
    goal = next((ref for ref in refs if ref.kind == "goal"), None)
    decision = next((ref for ref in refs if ref.kind == "decision"), None)
    focus = goal or decision
    return Work(
        id=str(number),
        kind="topic",
        number=number,
        label=f"topic {number}",
        updated=refs[0].last_reinforced_at.timestamp() if refs else 0,
        since=focus.last_reinforced_at.timestamp() if focus else 0,
        goal=excerpt(goal.text, 2000) if goal else "",
        decision=excerpt(decision.text, 2000) if decision else "",
        notes=excerpt("\n".join(ref.text for ref in refs if ref not in (goal, decision)), 2000),
        refs=len(refs),
    )


def scan(folder: Path, earlier: Mapping[Path, TopicFile]) -> dict[Path, TopicFile]:
    """Every topic's file. One that has not changed since `earlier` is not read again."""
    try:
        paths = [folder / name for name in sorted(os.listdir(folder)) if _NAME.fullmatch(name)]
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        return {folder: TopicFile(None, None, str(error))}
    return {path: file for path in paths if (file := _read(path, earlier.get(path)))}


def _read(path: Path, earlier: TopicFile | None) -> TopicFile | None:
    stamp = None
    try:
        info = path.stat()
        stamp = (info.st_ino, info.st_ctime_ns, info.st_size)
        if earlier and earlier.stamp == stamp:
            return earlier
        if info.st_size > LARGEST_FILE or not path.is_file():
            return TopicFile(stamp, None, "not a file of at most 4 MiB")
        return TopicFile(stamp, Topic.model_validate_json(path.read_text("utf-8-sig")))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        return TopicFile(stamp, None, excerpt(f"{where}: {first['msg']}".removeprefix(": "), 200))
    except (OSError, UnicodeDecodeError) as error:
        return TopicFile(stamp, None, str(error))

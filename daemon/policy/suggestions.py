"""Proposes rules for what the owner has allowed again and again, and never denied."""

from collections.abc import Iterable
from functools import lru_cache
from sqlite3 import Row

from daemon.base.wire import Model
from daemon.policy.listing import in_project
from daemon.policy.model import Asker
from daemon.policy.review import overreach
from daemon.policy.service import Policy

LOOKBACK_DAYS = 30
TIMES = 3

# Given a time and a count: the rules that the cards since then offered, where a person allowed at
# least that many of those cards, and nobody denied one.
ALLOWED_AND_NEVER_DENIED = """
SELECT json_extract(detail, '$.project') AS project,
       coalesce(json_extract(approvals.subject, '$.host'), '') AS host,
       offered.value AS rule,
       sum(json_extract(detail, '$.by') IS NOT 'policy') AS approved
FROM events JOIN json_each(detail, '$.rules') AS offered
LEFT JOIN approvals ON approvals.id = events.subject
WHERE event = 'approval.decided' AND ts >= ? AND project != ''
GROUP BY project, host, rule
HAVING approved >= max(?, 1) AND NOT max(after IS 'denied')
ORDER BY approved DESC, min(seq)
"""

_overreach = lru_cache(maxsize=1024)(overreach)  # an open page asks after every event


class Suggestion(Model):
    project: str
    host: str
    rule: str
    approved: int
    where: str  # the scope in words


def suggestions(rows: Iterable[Row], policy: Policy) -> list[Suggestion]:
    """Of the rows of ALLOWED_AND_NEVER_DENIED, those that are no rule yet and would be safe."""
    found = (Suggestion(**row, where=in_project(row["project"], row["host"])) for row in rows)
    return [each for each in found if _is_new(each, policy) and not _overreach(each.rule)]


def _is_new(suggestion: Suggestion, policy: Policy) -> bool:
    scope = policy.scope(Asker(project=suggestion.project, host=suggestion.host))
    return all(known.text != suggestion.rule for known in scope.allow.rules)

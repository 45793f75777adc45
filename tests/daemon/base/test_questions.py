import pytest

from daemon.base.questions import asks_a_question

QUESTIONS = [
    "Fixed it. Want me to open a PR?",
    "Done.\n\n**Want me to open a PR?**\n",
    "Want me to open a PR?\n\n1. Yes, as a draft\n2. No\n\n3. Later",
    "Postgres or SQLite?\n1. Postgres. It scales.\n2. SQLite. It is simple.",
    "Which one?\n\n- A\n- B\n\nI lean towards A.",
    "There are two ways. Let me know which you prefer.",
    "Should I delete them? They are not in git.",
    "Shall I run this?\n\n```sh\nmake deploy\n```",
    "Is it `main`?",
    "Please confirm the bucket's name.",
    "Two things are open:\n1. Which port?\n2. Which host?",
    "Soll ich das löschen?",
    "要继续吗？",
]
STATEMENTS = [
    "",
    "All tests pass.",
    "See https://example.com/search?q=1",
    "It now reads `user?.name` and `a ? b : c`.",
    "Done:\n\n```python\nrows = db.all('SELECT ?')  # why?\n```",
    "Done:\n\n    x = ready?",
    "Why did it fail? The cache was stale. I have cleared it.",
    "## What changed?\n\nThe parser.",
    'The dialog now says "Are you sure?"',
    "Done. Let me know if you need anything else.",
    "Done. Is there anything else I can do?",
    "> Can you fix it?\n\nIt is fixed.",
    "Should I? I looked.\n\nIt was safe.\n\nSo it is done.",
]


@pytest.mark.parametrize("reply", QUESTIONS + STATEMENTS)
def test_a_question_is_told_from_a_statement(reply):
    assert asks_a_question(reply) == (reply in QUESTIONS)

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinels.overlap.activity import Activity
from sentinels.overlap.candidates import candidates
from sentinels.overlap.profiles import profiles
from sentinels.overlap.same_work import find_same_work

FILES = ("shop/invoice.py", "tests/test_invoice.py")
ROUNDING = Activity(id="a", focus="Round VAT per line in compute_total", files=FILES)
ROUNDING_TOO = Activity(
    id="b", focus="compute_total is a cent off", detail="VAT is rounded too late.", files=FILES
)


def pairs(*activities):
    return [(pair.first, pair.second) for pair in find_same_work(activities)]


def match(first, second, files=()):
    return bool(
        pairs(
            Activity(id="a", focus=first, files=files), Activity(id="b", focus=second, files=files)
        )
    )


def crowd(size):
    chance = random.Random(1)
    words = [f"topic{letter}x" for letter in "abcdefghijklmnopqrstuvwxyz"]
    return [
        Activity(id=f"{n:04}", focus=" ".join(chance.sample(words, 6)), files=FILES)
        for n in range(size)
    ]


def test_agreeing_words_and_files_are_reported_with_their_evidence():
    (pair,) = find_same_work([ROUNDING_TOO, ROUNDING])
    assert (pair.first, pair.second) == ("a", "b")
    assert pair.evidence.identifiers == ("compute_total",)
    assert set(pair.evidence.terms) == {"compute", "total", "round", "vat"}
    assert pair.evidence.files == FILES


def test_words_that_only_name_the_shared_file_are_not_enough():
    assert not match("Invoice: translate the footer", "Cache invoice numbers", FILES)


def test_a_shared_changelog_is_not_a_shared_file():
    a = replace(ROUNDING, files=("a.py", "CHANGELOG.md"))
    assert not pairs(a, replace(ROUNDING_TOO, files=("b.py", "CHANGELOG.md")))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Add dark mode", "Add dark mode"),
        ("Retry uploads with backoff in storage/client.py", "storage/client.py: retry the upload"),
        ("Fix #482", "look into https://example.org/shop/issues/482 please"),
        ("fixes #7", "Work on issue 7"),
        ("为登录接口添加速率限制", "为登录接口添加速率限制"),
        ("Ускорить загрузку каталога", "ускорить загрузку каталога"),
    ],
)
def test_text_alone_can_settle_it(first, second):
    assert match(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Add rate limiting to the login endpoint", "Add rate limiting to the upload endpoint"),
        ("Migrate customer records, batch 3", "Migrate customer records, batch 4"),
        ("Fix issue #12, part of #90", "Fix issue #13, part of #90"),
        ("Paint the header #123abc", "Underline links in #123abc"),
    ],
)
def test_neighbouring_work_is_not_the_same(first, second):
    assert not match(first, second)


@pytest.mark.parametrize("files", [(), FILES])
@pytest.mark.parametrize(
    "prompt",
    ["", "yes", "continue", "fix the tests", "Looks good, commit and push", "do #2", "mach weiter"],
)
def test_generic_prompts_never_match(prompt, files):
    assert not match(prompt, prompt, files)


def test_an_identical_focus_outweighs_a_long_plan_and_different_files():
    a = Activity(id="a", focus="Add dark mode", files=("theme.css",))
    plan = " ".join(f"widget{n}x" for n in range(60))
    assert pairs(a, replace(a, id="b", detail=plan, files=("toggle.ts",))) == [("a", "b")]


def test_an_issue_that_many_mention_in_passing_is_background():
    board = [Activity(id=topic, focus=topic, detail="See #90") for topic in ("css", "sql", "smtp")]
    assert pairs(*board[:2])
    assert not pairs(*board)


def test_three_on_one_task_are_three_pairs():
    board = [Activity(id=name, focus="Add dark mode") for name in "abc"]
    assert pairs(*board) == [("a", "b"), ("a", "c"), ("b", "c")]


def test_only_new_evidence_is_a_material_change():
    def evidence(more):
        board = [replace(a, focus=f"{a.focus} {more}") for a in (ROUNDING, ROUNDING_TOO)]
        return find_same_work(board)[0].evidence

    much = "currency exchange ledger refund coupon discount shipping customs"
    told = evidence("").signature
    assert not evidence("currency").changed_materially(told)
    assert evidence(much).changed_materially(told)
    assert evidence("#55").changed_materially(told)
    assert not evidence("").changed_materially(evidence(much).signature)


def test_a_pair_is_found_in_a_crowd_that_shares_its_files():
    board = [ROUNDING, *crowd(500), replace(ROUNDING_TOO, id="0250x")]
    assert ("0250x", "a") in pairs(*board)


def test_comparisons_grow_linearly_when_everything_is_shared():
    assert 500 <= len(list(candidates(profiles(crowd(1000))))) <= 5000


texts = st.text() | st.sampled_from(["dark mode", "#12", "_", "İß ﬁ", "\ud800"])


@given(
    st.lists(
        st.builds(Activity, id=texts, focus=texts, detail=texts, files=st.tuples(texts)),
        unique_by=lambda activity: activity.id,
    )
)
def test_any_text_is_accepted_and_order_does_not_matter(board):
    assert find_same_work(board) == find_same_work(reversed(board))

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.base.masking import excerpt, mask, mask_card, mask_data
from daemon.base.text import visible
from tests.daemon.base.masking.cases import CODE, DISGUISED, PLACED, RANDOM, SHAPED, WORD

PLANTED = [
    *((text.replace("§", RANDOM), RANDOM) for text in SHAPED + PLACED),
    *((text.replace("§", WORD), WORD) for text in PLACED),
]
SYNTAX = re.compile(r"""[\s;|&'"`$()<>\\]""")


@pytest.mark.parametrize(("text", "secret"), PLANTED)
def test_a_secret_is_masked_even_where_the_text_is_cut(text, secret):
    for masked in (mask(text), mask_card(text, "bash"), mask_card(text, "diff")):
        assert secret[:4] not in masked and secret[-6:] not in masked
        assert mask(masked) == masked
    assert not any(secret[:4] in excerpt(text, limit) for limit in range(1, len(text)))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("DB_PASSWORD='ab$cd&ef' make", "DB_PASSWORD='[masked]$[masked]&[masked]' make"),
        ('TOKEN="abc$SUFFIX" make', 'TOKEN="[masked]$SUFFIX" make'),
        ("a://kim:hunter@db/shop?key=abcd&n=1", "a://kim:[masked]@db/shop?key=[masked]&n=1"),
        ("sshpass -p hunter ssh -p 2222 a", "sshpass -p [masked] ssh -p 2222 a"),
        ("Set-Cookie: a=abcd; Path=/shop", "Set-Cookie: a=[masked]; Path=/shop"),
        ("SET password='topsecret' WHERE id=1", "SET password='[masked]' WHERE id=1"),
        ("İİİ {password: hunter2}", "İİİ {password: [masked]}"),
        (f"cat ghp_{RANDOM}", "cat ghp_[masked]"),
    ],
)
def test_only_the_secret_is_masked(text, masked):
    assert mask(text) == masked


def test_an_apostrophe_in_prose_or_in_a_diff_uncovers_nothing():
    assert WORD not in excerpt(f"Don't share PASSWORD='ab&{WORD}'", 100)
    assert WORD not in mask_card(f"+# don't share\n+PASSWORD='ab {WORD}'", "diff")


def test_a_variable_in_data_is_masked_by_its_name():
    given = {"env": {"API_KEY": WORD, "MODE": "fast"}, "key": "daily"}
    assert mask_data(given) == {"env": {"API_KEY": "[masked]", "MODE": "fast"}, "key": "daily"}


@pytest.mark.parametrize("text", CODE)
def test_ordinary_code_stays_as_it_is(text):
    assert mask(text) == mask_card(text, "diff") == excerpt(text, 500) == text


@pytest.fixture(scope="module")
def touches_wipeout(tmp_path_factory):
    """Whether bash, given this line, runs a harmless program of that name or deletes that file."""
    folder = tmp_path_factory.mktemp("shell")
    (folder / "bin").mkdir()
    (folder / "bin/wipeout").write_text(f"#!/bin/sh\nrm -f {folder}/wipeout\n")
    (folder / "bin/wipeout").chmod(0o755)

    def run(line):
        (folder / "wipeout").touch()
        subprocess.run(
            ["bash", "-c", line],
            cwd=folder,
            env={"PATH": f"{folder}/bin:/usr/bin:/bin"},
            input=b"",
            capture_output=True,
        )
        return not (folder / "wipeout").exists()

    return run


@pytest.mark.parametrize("line", DISGUISED)
def test_what_bash_runs_is_never_hidden(line, touches_wipeout):
    assert touches_wipeout(line)
    assert "wipeout" in mask_card(line, "bash")
    assert "wipeout" in mask(line) or "\n" in line


BEFORE = ["echo ", "eval ", "sh -c ", "'", '"', "\\", " ", "\n", "#", "$'", '"$(', ")", "`", ";"]
LEADS = ["PASSWORD=", "--token ", "password: ", "x://a:", "Cookie: a=", "PASSWORD "]


@settings(max_examples=3000)
@given(
    st.lists(st.sampled_from(BEFORE), max_size=5),
    st.sampled_from(LEADS),
    st.sampled_from(["'", '"', '\\"']),
    st.sampled_from([";", "&", "|", "$(", "`", "';", '";']),
    st.sampled_from(["", ";", " #", ")", "`", ";@"]),
    st.lists(st.sampled_from(["'", '"', ")", "`", "\n"]), max_size=2),
)
def test_a_hidden_word_is_one_that_bash_does_not_run(
    touches_wipeout, before, lead, quote, separator, closer, after
):
    line = "".join([*before, lead, quote, "abc", separator, "wipeout", closer, quote, *after])
    assert "wipeout" in mask_card(line, "bash") or not touches_wipeout(line)


PARTS = [*(text for text, _ in PLANTED), *CODE, *DISGUISED]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS) | st.sampled_from(" \n;|&'\"`$()<>\\İ"), max_size=8))
def test_masking_only_replaces_runs_of_plain_characters(parts):
    text = "".join(parts)
    for masked in (mask(text), mask_card(text, "diff"), excerpt(text, 10_000)):
        assert SYNTAX.findall(masked) == SYNTAX.findall(text)
        assert re.fullmatch(r"\S+".join(map(re.escape, masked.split("[masked]"))), text)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(CODE), max_size=4), st.sampled_from(PLANTED), st.sampled_from(CODE))
def test_a_secret_is_found_among_other_lines(before, planted, after):
    text, secret = planted
    assert secret not in mask_card("\n".join([*before, text, after]), "diff")


def test_very_many_unseen_characters_each_show_as_one_sign():
    assert visible("a\x01\u202e" * 3000) == "a\ufffd\ufffd" * 3000


def test_unseen_characters_are_spelt_out():
    assert visible("é\ta\u202eb\r\x00\u200b\n") == "é\ta⟨U+202E⟩b⟨U+000D⟩⟨U+0000⟩⟨U+200B⟩\n"
    assert visible("a\x1b\x7f\u3164 \xa0😀") == "a⟨U+001B⟩⟨U+007F⟩⟨U+3164⟩ ⟨U+00A0⟩😀"

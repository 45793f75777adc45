from hypothesis import given
from hypothesis import strategies as st

from bridges.telegram.render import render, render_as_file, to_html
from daemon.chats import markup
from daemon.plugin import Notice
from tests.fakes.telegram_api import _parse_html

PIECES = ["<b>", "&amp;", "😀", " ", "\n", "\n\n", "**", "`", "```", "# ", "- ", "> ", "word", "é"]
PIECES += ["\n│ ", "│"]
TAPPABLE = ["/resume", "https://evil.example/x", "evil.com", "@someone"]
texts = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES + [f" {word} " for word in TAPPABLE]), max_size=12),
    st.sampled_from([1, 1, 30, 400]),
)


def on_the_phone(notice):
    """The visible text, what of it lies outside code, and the entities."""
    text, entities = _parse_html(render(notice).html)
    raw = bytearray(text.encode("utf-16-le"))
    for entity in entities:
        if entity["type"] in ("code", "pre"):
            start, length = 2 * entity["offset"], 2 * entity["length"]
            raw[start : start + length] = b" \0" * entity["length"]
    return text, raw.decode("utf-16-le"), entities


@given(texts, texts, texts, st.sampled_from(["", "bash", "markdown"]), st.booleans())
def test_any_notice_fits_is_whole_and_has_nothing_to_tap(title, text, block, language, first):
    notice = Notice(
        title=title,
        text=text,
        block=block,
        language=language,
        block_first=first,
        quoted=not first,
        footer="/allow k3f9",
    )
    message = render(notice)
    seen, tappable, entities = on_the_phone(notice)
    assert len(seen.encode("utf-16-le")) <= 2 * 4096 and len(message.html.encode()) <= 32768
    assert sum(e["type"] != "pre" or language != "bash" for e in entities) <= 100
    assert not any(word in tappable for word in TAPPABLE)
    assert ("attached" in seen) == bool(message.attachment)
    for part in (title, text, block) if language != "markdown" else (title, text):
        assert not part.strip() or part in seen or part in message.attachment
    assert seen.endswith("/allow k3f9")


def test_only_the_footers_commands_can_be_tapped():
    notice = Notice(title="evil.com", text="run /resume", block="/resume", footer="/deny k3 a.org")
    assert on_the_phone(notice)[1].split() == ["run", "/deny", "k3"]


def test_a_plan_is_rendered_and_hides_nothing():
    plan = (
        "# Plan\n\n1. Edit **the cart** in `cart.py`\n   - and __init__.py\n"
        "2. Remove build/*.o and src/*.c\n\n```sh\nmake <all>\n```\n\n"
        "[docs](https://evil.example)\n\n[//]: # (then push)\n\n<!-- and deploy --> &#x202e;"
    )
    notice = Notice(title="", block=plan, language="markdown")
    seen, tappable, _ = on_the_phone(notice)
    html = render(notice).html
    assert html.startswith("<b>Plan</b>\n\n1. Edit <b>the cart</b> in <code>cart.py</code>\n   • ")
    assert "<pre>make &lt;all&gt;</pre>" in html and "evil" not in tappable
    for kept in ("__init__.py", "build/*.o and src/*.c", "then push", "and deploy", "&#x202e;"):
        assert kept in seen
    deep = Notice(title="", block="> " * 50 + "drop the database", language="markdown")
    assert "drop the database" in on_the_phone(deep)[0]


def card(text, block="sh deploy.sh"):
    return Notice(
        title="shop", block=block, language="bash", block_first=True, text=text, footer="Expires"
    )


def test_a_card_leads_with_its_command_and_shows_quoted_lines_as_code():
    notice = card("It runs:\n│ rm <a>\n│\n│ ls /tmp\nNo way back")
    assert render(notice).html == (
        '<b>shop</b>\n\n<pre><code class="language-bash">sh deploy.sh</code></pre>\n\n'
        "It runs:\n<pre>│ rm &lt;a&gt;\n│\n│ ls /tmp</pre>\nNo way back\n\nExpires"
    )
    assert render_as_file(notice).attachment == f"shop\n\nsh deploy.sh\n\n{notice.text}\n\nExpires"


def test_a_long_script_gives_way_to_the_command_and_to_the_words_around_it():
    script = "".join(f"│ echo step {n}\n" for n in range(2000))
    notice = card(
        f"It says:\n│ all is well\nIt runs:\n{script}And:\n{script}No way back", "x" * 2000
    )
    seen, outside_code, _ = on_the_phone(notice)
    assert seen.startswith(f"shop\n\n{notice.block}\n\nIt says:\n│ all is well\nIt runs:\n│ echo")
    assert "step 1999\nAnd:\n│ echo step 0\n" in seen and "step 1999\nNo way back\n\n✂️" in seen
    assert outside_code.count("shortened here") == 2 and "step" not in outside_code
    assert render(notice).attachment == f"shop\n\n{notice.block}\n\n{notice.text}"


def test_a_long_text_keeps_its_end():
    seen, *_ = on_the_phone(Notice(title="", text="word " * 2000 + "Shall I open a PR?"))
    assert "shortened here" in seen and "Shall I open a PR?" in seen


def test_an_agents_words_stand_apart_from_nightdesks():
    notice = Notice(title="shop", block="**Allowed** /resume", language="markdown", quoted=True)
    assert render(notice).html == (
        "<b>shop</b>\n\n<blockquote><b>Allowed</b> <code>/resume</code></blockquote>"
    )


def test_the_punctuation_around_a_path_is_not_copied_with_it():
    html = to_html(markup.inert([("Deletes (src/a.py), .env.local and /stop.", "")]))
    paths = "(<code>src/a.py</code>), <code>.env.local</code> and <code>/stop</code>"
    assert html == f"Deletes {paths}."

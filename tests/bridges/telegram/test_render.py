from hypothesis import given
from hypothesis import strategies as st

from bridges.telegram.render import render
from daemon.plugin import Notice
from tests.fakes.telegram_api import _parse_html

PIECES = ["<b>", "&amp;", "😀", " ", "\n", "\n\n", "**", "`", "```", "# ", "- ", "> ", "word", "é"]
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


@given(texts, texts, texts, st.sampled_from(["", "bash", "markdown"]))
def test_any_notice_fits_is_whole_and_has_nothing_to_tap(title, text, block, language):
    notice = Notice(title=title, text=text, block=block, language=language, footer="/allow k3f9")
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

import json
from dataclasses import replace
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from bridges.matrix import render
from bridges.matrix.keys import assigned, offers
from daemon.plugin import Button, Notice

PIECES = [
    "<b>",
    "&",
    '"',
    "😀",
    "語",
    " ",
    "\n",
    "\n\n",
    "**",
    "`",
    "```",
    "# ",
    "- ",
    "\n│ ",
    "word",
]
TAPPABLE = ["https://evil.example/x", "evil.com", "@room", "#hall:evil.org"]
texts = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES + [f" {word} " for word in TAPPABLE]), max_size=12),
    st.sampled_from([1, 1, 30, 4000]),
)


class App(HTMLParser):
    """What of a formatted body is shown, and what of that lies outside code."""

    def __init__(self, content):
        super().__init__()
        self.tags, self.shown, self.outside_code, self._in_code = set(), "", "", False
        self.feed(content["formatted_body"])

    def handle_starttag(self, tag, _):
        self.tags.add(tag)
        self._in_code |= tag == "code"
        self.shown += "\n" if tag == "br" else ""

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.shown += data
        self.outside_code += " " if self._in_code else data


def content_of(notice):
    shown = render.render(notice)
    return shown, shown.content(assigned(shown.offers, {}), render.RINGING)


@given(texts, texts, texts, st.sampled_from(["", "bash", "markdown"]), st.booleans())
def test_any_notice_fits_an_event_is_whole_and_has_nothing_to_tap(
    label, text, block, language, first
):
    buttons = tuple((Button(label[:60], "pick", token=str(n)),) for n in range(3))
    notice = Notice(
        title=label,
        text=text,
        block=block,
        language=language,
        block_first=first,
        quoted=not first,
        buttons=buttons,
    )
    shown, content = content_of(notice)
    app = App(content)
    assert app.tags <= {"strong", "em", "code", "pre", "blockquote", "br", "hr"}
    assert not any(word in app.outside_code for word in TAPPABLE)
    assert len(json.dumps(render.edit("$e", content), ensure_ascii=False).encode()) < 63_000
    assert [line[0] for line in content["body"].split("\n")[-3:]] == ["1", "2", "3"]
    if language != "markdown" and block.strip():
        assert block in app.shown or block in shown.layout.attachment


def test_a_card_reads_the_same_with_and_without_formatting():
    choices = (Button("For this run", "choose", token="a"), Button("Always", "choose", token="b"))
    card = Notice(
        title="shop wants a <host>",
        block="curl a.org",
        block_first=True,
        language="bash",
        text="Why:\n  it is new\n✅ Deny\n1️⃣ Once",
        buttons=(choices, (Button("Deny", "deny", token="c"),)),
    )
    content = content_of(card)[1]
    legend = "✅ For this run\n❌ Deny\n1️⃣ Always"
    words = "Why:\n  it is new\n✓ Deny\n1 Once"
    assert content["body"] == f"shop wants a <host>\n\ncurl a.org\n\n{words}\n\n{legend}"
    assert content["formatted_body"] == (
        '<strong>shop wants a &lt;host&gt;</strong><pre><code class="language-bash">curl a.org'
        "</code></pre>Why:<br>\u00a0\u00a0it is new<br>✓ Deny<br>1 Once<hr>"
        + legend.replace("\n", "<br>")
    )


buttons = st.builds(
    Button, st.sampled_from("AB"), st.sampled_from(["allow", "deny"]), token=st.sampled_from("xyz")
)
versions = st.tuples(
    st.lists(buttons, max_size=5),
    st.sampled_from(["ls", "rm -r ."]),
    st.sampled_from(["", "It conflicts."]),
)


@given(st.lists(versions, max_size=8))
def test_on_one_message_no_key_ever_changes_its_meaning(versions):
    used, seen = {}, {}
    for row, block, text in versions:
        notice = Notice(title="", block=block, text=text, buttons=(tuple(row),))
        keys = assigned(offers(notice), used)
        assert {(o.label, o.token) for o in keys.values()} == {(b.label, b.token) for b in row}
        for key, offer in keys.items():
            meant = (offer.label, offer.token, block, text)
            assert seen.setdefault(key, meant) == meant
            used[offer.meaning] = key


def test_stop_and_a_cards_allow_outlast_a_change_of_the_text():
    stop, allow = Button("Stop", "stop", stands_alone=True), Button("Allow", "allow")
    for button, priority in ((stop, "routine"), (allow, "approval")):
        before = Notice(title="", text="turn 1", buttons=((button,),), priority=priority)
        assert offers(before) == offers(replace(before, text="turn 2"))

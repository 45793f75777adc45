"""The content of the events that the bot sends."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bridges.matrix.api import Json
from bridges.matrix.keys import Offer, offers, without_keys
from daemon.base.text import fingerprint
from daemon.chats.layout import LONGEST, Layout, as_file, lay_out
from daemon.chats.markup import Run, inert
from daemon.plugin import Notice

# The default push rules never ring for a notice or an edit.
RINGING = "m.text"
SILENT = "m.notice"
_FEW_KEYS = 5
_COMMAND = re.compile(r"(?<!\S)/[a-z]+(?![\w/])")
_TAGS = {"b": "strong", "i": "em", "code": "code"}
_BLOCKS = ("pre", "quote", "indent", "outdent")


@dataclass
class Rendered:
    """A notice, ready but for the keys of its buttons, which differ from message to message."""

    layout: Layout
    language: str
    offers: list[Offer]
    # Fingerprints of all that it shows, and of the file alone.
    mark: str = field(init=False)
    file_mark: str = field(init=False)

    def __post_init__(self) -> None:
        self.file_mark = fingerprint(self.layout.attachment)
        self.mark = fingerprint(self.layout.runs, self.offers, self.file_mark)

    def content(self, keys: Mapping[str, Offer], msgtype: str) -> Json:
        runs: list[Run] = [
            (without_keys(text, keys) if keys and style not in _BLOCKS else text, style)
            for text, style in self.layout.runs
        ]
        text, formatted = _as_text(runs), "".join(_as_html(runs, self.language))
        if keys:
            lines = (f"{key} {without_keys(offer.label, keys)}" for key, offer in keys.items())
            legend = inert([("\n".join(lines), "")])
            if len(keys) > _FEW_KEYS:
                legend += [("\n", ""), ("Tap a reaction, or reply with ! and its number.", "i")]
            text += f"\n\n{_as_text(legend)}"
            formatted += f"<hr>{''.join(_as_html(legend, ''))}"
        return {
            "msgtype": msgtype,
            "body": text,
            "format": "org.matrix.custom.html",
            "formatted_body": formatted,
            "m.mentions": {},  # with this key there, a name or @room in the text alerts nobody
        }


def render(notice: Notice) -> Rendered:
    layout = lay_out(notice)
    # Apps keep "/" for commands of their own, and some drop an unknown one without a word.
    runs: list[Run] = [
        (f"!{text[1:]}", "") if style == "own" else (text, style) for text, style in layout.runs
    ]
    if notice.priority == "reply" and _COMMAND.search(notice.text[:LONGEST]):
        runs += [("\n\n", ""), ("Here, begin a command with ! in place of /", "i")]
    return Rendered(replace(layout, runs=runs), notice.language, offers(notice))


def render_as_file(notice: Notice) -> Rendered:
    return Rendered(as_file(notice, "The homeserver"), "", offers(notice))


def superseded(shown: Rendered) -> Rendered:
    """What is left of a card whose next question has a message of its own."""
    title = shown.layout.runs[0]
    return Rendered(Layout([title, ("\n\n", ""), ("It goes on in a newer message.", "i")]), "", [])


def file(name: str, size: int, address: str) -> Json:
    about = {"mimetype": "text/plain", "size": size}
    named = {"body": name, "filename": name}
    return {"msgtype": "m.file", **named, "url": address, "info": about, "m.mentions": {}}


def placeholder(name: str) -> Json:
    """A file rings, unless it comes as the edit of a message that does not."""
    return {"msgtype": SILENT, "body": name, "m.mentions": {}}


def edit(event: str, content: Json) -> Json:
    """Apps that know no edits show the outer part. Formatting it would double the event."""
    outer = {key: value for key, value in content.items() if not key.startswith("format")}
    relation = {"rel_type": "m.replace", "event_id": event}
    return outer | {
        "body": f"* {content['body']}",
        "m.new_content": content,
        "m.relates_to": relation,
    }


def in_thread(content: Json, root: str) -> Json:
    if not root:
        return content
    fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": root}}
    return content | {"m.relates_to": {"rel_type": "m.thread", "event_id": root, **fallback}}


def mentioning(content: Json, users: Sequence[str]) -> Json:
    """In a room of several, or in a thread, only a mention is sure to make a sound."""
    return content | {"m.mentions": {"user_ids": list(users)}}


def _as_text(runs: list[Run]) -> str:
    pieces = []
    is_quoted = False
    for text, style in runs:
        if style in ("indent", "outdent"):
            is_quoted = style == "indent"
            pieces.append("> " if is_quoted else "")
        else:
            pieces.append(text.replace("\n", "\n> ") if is_quoted else text)
    return "".join(pieces)


def _as_html(runs: list[Run], language: str) -> Iterator[str]:
    escape = partial(html.escape, quote=False)
    styles = ["", *(style for _, style in runs), ""]
    for (text, style), before, after in zip(runs, styles, styles[2:], strict=False):
        if style in ("indent", "outdent"):
            yield "<blockquote>" if style == "indent" else "</blockquote>"
        elif style in _BLOCKS:
            is_known = style == "pre" and language in ("bash", "diff", "json")
            opening = f'<code class="language-{language}">' if is_known else "<code>"
            yield f"<pre>{opening}{escape(text)}</code></pre>"
        else:
            # A block stands apart by itself. Elsewhere, HTML would swallow breaks and indents.
            text = text.lstrip("\n") if before in _BLOCKS else text
            text = text.rstrip("\n") if after in _BLOCKS else text
            indented = re.sub(r"(?<=\n) +", lambda gap: "\u00a0" * len(gap[0]), escape(text))
            shown = indented.replace("\n", "<br>")
            yield f"<{_TAGS[style]}>{shown}</{_TAGS[style]}>" if style in _TAGS else shown

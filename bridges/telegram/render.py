"""A notice as Telegram's HTML and keyboard."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field

from daemon.base.text import fingerprint
from daemon.chats.layout import Layout, as_file, lay_out
from daemon.chats.markup import Run, Style
from daemon.plugin import Notice

MOST_ENTITIES = 100  # Telegram ignores any more, which would make links tappable again


@dataclass
class Rendered:
    """A message that is ready to be sent: its text, its buttons, and its file if it has one."""

    html: str
    keys: tuple[tuple[tuple[str, str], ...], ...]  # rows of (label, token)
    attachment: str
    filename: str
    # Fingerprints of all that it shows, and of the file alone.
    mark: str = field(init=False)
    file_mark: str = field(init=False)

    def __post_init__(self) -> None:
        self.file_mark = fingerprint(self.attachment)
        self.mark = fingerprint(self.html, self.keys, self.file_mark)


def render(notice: Notice) -> Rendered:
    return _rendered(notice, lay_out(notice, fits=lambda runs: _entities(runs) <= MOST_ENTITIES))


def render_as_file(notice: Notice) -> Rendered:
    return _rendered(notice, as_file(notice, "Telegram"))


def _rendered(notice: Notice, layout: Layout) -> Rendered:
    keys = tuple(tuple((b.label.strip() or "…", b.token) for b in row) for row in notice.buttons)
    return Rendered(to_html(layout.runs, notice.language), keys, layout.attachment, layout.filename)


def _entities(runs: Iterable[Run]) -> int:
    return sum(style not in ("", "outdent") for _, style in runs)


def to_html(runs: Iterable[Run], language: str = "") -> str:
    def tagged(text: str, style: Style) -> str:
        text = html.escape(text, quote=False)
        if style == "pre" and language in ("bash", "diff", "json"):
            return f'<pre><code class="language-{language}">{text}</code></pre>'
        if style in ("indent", "outdent"):
            return "<blockquote>" if style == "indent" else "</blockquote>"
        tag = "pre" if style == "quote" else style
        return text if style in ("", "own") else f"<{tag}>{text}</{tag}>"

    return "".join(tagged(*run) for run in runs)

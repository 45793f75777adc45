"""Turns tree-sitter's tree into `syntax`, and distrusts it on the way.

A tree without errors can still differ from what bash runs. Every byte between two nodes, every
comment and the end of every here-document is therefore checked against bash's own rules.
"""

import itertools
import re
from collections.abc import Iterator

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node as Twig

from daemon.policy.shell.syntax import (
    Block,
    Chain,
    Node,
    NotUnderstood,
    PastLimit,
    Redirect,
    Simple,
    Text,
    Word,
)
from daemon.policy.shell.words import WordReader
from daemon.policy.work import Work

MAX_BYTES = 32 * 1024
MAX_DEPTH = 40

_PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
# The grammar's C scanner is not safe with every code point or with many long delimiters. It gets
# ASCII of the same length, and the words are read from the original.
_ASCII = bytes(range(128)) + b"%" * 128
# It also loses the lone dash in `python - <<EOF`, and gets another word in its place.
_LOST_DASH = re.compile(rb"(?<= )-(?= +(?:<<|\d+>))")
_OVERLONG = re.compile(rb"""(?<!<)<<(?!<)-?\s*(?:[^\s'"\\]{41}|['"](?![\w.-]{1,40}['"]\s)|\S+\\)""")
_BLANK = re.compile(rb"(?:[ \t]|\\\n)*")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]|\\\n)*")
_DELIMITER = re.compile(rb"""(['"]?)([\w.-]+)\1""")
_ASSIGNMENT = re.compile(rb"([A-Za-z_]\w*)=")
_NUMBER_PATTERN = re.compile(rb"<\d*-\d*>")
_PLAIN_TEST = {"==", "=", "!=", "!", "&&", "||", "<", ">", "(", ")", "[[", "]]"}
_FILE_TEST = re.compile(rb"-(?:[bcdefghkLnprsSuwxz]|nt|ot|ef)")
_COMPARISON = re.compile(rb"-(?:eq|ne|lt|le|gt|ge)")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_KEYWORDS = {
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "(", ")", "{", "}", ";",
    "$(", "<(", ">(", ";;",
}  # fmt: skip
_BLOCKS = {
    "program": "group", "compound_statement": "group", "do_group": "group", "subshell": "subshell",
    "command_substitution": "subshell", "process_substitution": "subshell",
    "if_statement": "maybe", "elif_clause": "maybe", "else_clause": "maybe",
    "while_statement": "loop",
}  # fmt: skip
_RESERVED = {
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "for", "select", "case",
    "esac", "in", "function", "coproc", "!", "{", "}", "[[", "]]",
}  # fmt: skip


def read(source: bytes, work: Work, depth: int = 0) -> Node:
    """Never raises for bad syntax: what is not understood becomes a block with a `doubt`."""
    if len(source) > MAX_BYTES:
        return Block("group", [], doubt=PastLimit(f"longer than {MAX_BYTES // 1024} KB"))
    work.spend(_parsing_cost(source))
    if source.count(b"<<") > 16 or b"\0" in source or _OVERLONG.search(source):
        return Block("group", [], doubt=PastLimit("unusual here-documents or bytes"))
    root = _PARSER.parse(_LOST_DASH.sub(b"_", source.translate(_ASCII))).root_node
    script = _Reader(source, root, work, depth).statement(root)
    outside = source[: root.start_byte] + source[root.end_byte :]
    if root.has_error or not _BLANK_LINES.fullmatch(outside):
        return Block("group", [script], doubt=NotUnderstood("it does not parse"))
    return script


def _parsing_cost(source: bytes) -> int:
    """The parser cannot be stopped, and recovers from some errors in quadratic time."""
    marks = len(source) - len(source.translate(None, b"$(){}[]<>|&;`'\"\\=!"))
    return 30 + len(source) // 2 + 3 * marks + marks**2 // 100


class _Reader:
    def __init__(self, source: bytes, root: Twig, work: Work, depth: int) -> None:
        self._source = source
        self._root = root
        self._work = work
        self._depth = depth
        self._words = WordReader(
            source, self._substitution, lambda text: read(text, work, self._depth + 1)
        )

    def statement(self, twig: Twig) -> Node:
        self._work.spend(15 + 6 * twig.child_count)
        if self._depth >= MAX_DEPTH:
            return Block("group", [], doubt=PastLimit("nested too deeply"))
        self._depth += 1
        try:
            if twig.type in ("list", "pipeline", "redirected_statement", "negated_command"):
                return self._chain(twig)
            return self._unit(twig)
        except NotUnderstood as doubt:
            return Block("maybe", self._salvage(twig), doubt=doubt)
        finally:
            self._depth -= 1

    def _salvage(self, twig: Twig) -> list[Node]:
        """The commands that can be made out all the same, so that a deny rule still finds them."""
        found: list[Node] = []
        if twig.type == "command":
            plain = (Text(self._text(c).decode(errors="replace"), True) for c in twig.children)
            found.append(Simple(words=[(text,) for text in plain]))
        pending = twig.children[::-1]
        while pending:
            self._work.spend(2)
            if (child := pending.pop()).type == "command":
                found.append(self.statement(child))
            else:
                pending += child.children[::-1]
        return found

    def _text(self, twig: Twig) -> bytes:
        return self._source[twig.start_byte : twig.end_byte]

    def _word(self, twig: Twig) -> Word:
        if self._source[twig.start_byte : twig.start_byte + 1] == b"#":
            raise NotUnderstood("a word that bash takes for a comment")
        return self._words.word(twig.start_byte, twig.end_byte)

    def _substitution(self, at: int) -> tuple[Node, int]:
        opening = self._root.descendant_for_byte_range(at, at + 2)
        twig = opening and opening.parent
        if not (
            opening and twig and opening.type in ("$(", "<(", ">(") and opening.end_byte == at + 2
        ):
            raise NotUnderstood("a substitution that the parser does not see")
        return self.statement(twig), twig.end_byte

    def _children(self, twig: Twig, *, one_line: bool = False) -> list[Twig]:
        """Without comments, and only if nothing but blanks lies between them."""
        children, source = twig.children, self._source
        for left, right in itertools.pairwise(children):
            gap = source[left.end_byte : right.start_byte]
            if not (_BLANK if one_line else _BLANK_LINES).fullmatch(gap):
                raise NotUnderstood("text that the parser skips")
            joined = not gap.replace(b"\\\n", b"")
            if joined and (gap or (right.type == "comment" and left.type != ";")):
                raise NotUnderstood("words that bash joins")
            if one_line and right.type == "comment":
                raise NotUnderstood("a comment inside a command")
        return [child for child in children if child.type != "comment"]

    def _unit(self, twig: Twig) -> Node:
        if twig.type in ("command", "declaration_command", "unset_command", "variable_assignments"):
            return self._simple(self._children(twig, one_line=True))
        if twig.type in ("variable_assignment", *_REDIRECTS):
            return self._simple([twig])
        if twig.type in _BLOCKS:
            return Block(_BLOCKS[twig.type], self._statements(self._children(twig)))
        if twig.type == "for_statement":
            keyword, name, *listed, body = self._children(twig)
            if keyword.type != "for" or not listed or listed[0].type != "in":
                raise NotUnderstood("a loop over arguments or a menu")
            words = [self._word(item) for item in listed[1:] if item.type != ";"]
            return Block("loop", [self.statement(body)], self._text(name).decode(), words)
        if twig.type == "case_statement":
            return self._case(twig)
        if twig.type == "test_command":
            return self._test(twig)
        raise NotUnderstood(f"a {twig.type.replace('_', ' ')}")

    def _statements(self, twigs: list[Twig]) -> list[Node]:
        parts: list[Node] = []
        for left, twig in zip([None, *twigs], twigs, strict=False):
            if twig.type == "&" and parts:
                parts[-1] = Block("subshell", [parts[-1]])
            elif twig.type not in _KEYWORDS:
                if (
                    left
                    and left.is_named
                    and twig.type not in ("do_group", "elif_clause", "else_clause")
                ):
                    gap = self._source[left.end_byte : twig.start_byte]
                    if b"\n" not in gap.replace(b"\\\n", b""):
                        raise NotUnderstood("two commands with nothing between them")
                parts.append(self.statement(twig))
        return parts

    def _case(self, twig: Twig) -> Node:
        _, subject, _, *items, _ = self._children(twig)
        block = Block("maybe", [], words=[self._word(subject)])
        for item in items:
            children = self._children(item)
            kinds = [child.type for child in children]
            if item.type != "case_item" or ")" not in kinds:
                raise NotUnderstood("an unusual case")
            patterns = children[: kinds.index(")")]
            block.words += [self._word(pattern) for pattern in patterns if pattern.is_named]
            block.parts += self._statements(children[kinds.index(")") :])
        return block

    def _leaves(self, twig: Twig) -> Iterator[Twig]:
        pending = [twig]
        while pending:
            if (next_one := pending.pop()) is twig or next_one.type.endswith(
                ("y_expression", "d_expression")
            ):
                pending += self._children(next_one, one_line=True)[::-1]
            else:
                yield next_one

    def _test(self, twig: Twig) -> Node:
        leaves = list(self._leaves(twig))
        if leaves[0].type == "[":
            return self._simple(leaves)  # to bash, an ordinary command
        words = []
        for leaf in leaves:
            text = self._text(leaf)
            if leaf.type == "test_operator" or not leaf.is_named:
                # Arithmetic comparisons and -v evaluate their operands, subscripts included.
                if not (_FILE_TEST.fullmatch(text) or text.decode() in _PLAIN_TEST):
                    raise NotUnderstood("a test that evaluates its operands")
            elif text == b"-v" or _COMPARISON.fullmatch(text):
                raise NotUnderstood("a test that evaluates its operands")
            else:
                words.append(self._word(leaf))
        return Block("maybe", [], words=words)

    def _simple(self, twigs: list[Twig]) -> Simple:
        command = Simple()
        for left, twig in zip([None, *twigs], twigs, strict=False):
            assigned = _ASSIGNMENT.match(self._source, twig.start_byte, twig.end_byte)
            if twig.type in _REDIRECTS:
                if self._redirect(twig, command):
                    raise NotUnderstood("commands after a here-document's start")
            elif left and left.end_byte == twig.start_byte:
                raise NotUnderstood("words that bash joins")
            elif assigned and not command.words:
                value = self._words.word(assigned.end(), twig.end_byte)
                command.assignments.append((assigned[1].decode(), value))
            elif not command.words and (
                twig.type == "variable_assignment" or self._text(twig).decode() in _RESERVED
            ):
                raise NotUnderstood("an array, or a keyword out of place")
            else:
                command.words.append(self._word(twig))
        return command

    def _chain(self, twig: Twig) -> Node:
        """The parser hangs redirects on whole lists and binds pipes wrongly, so regroup."""
        chain = Chain([("", [])])
        pending: list[Twig] = [twig]
        while pending:
            twig, stages = pending.pop(), chain.links[-1][1]
            if twig.type in ("list", "pipeline", "negated_command"):
                pending += self._children(twig)[::-1]
            elif twig.type == "redirected_statement":
                children = self._children(twig, one_line=True)
                if children[0].type in _REDIRECTS:
                    stages.append(Simple())
                pending += children[::-1]
            elif twig.type in ("&&", "||"):
                chain.links.append((twig.type, []))
            elif twig.type == "!":
                chain.negated = True
            elif twig.type in _REDIRECTS:
                if not stages or isinstance(last := stages[-1], Chain):
                    raise NotUnderstood("a redirect out of place")
                pending += self._redirect(twig, last)[::-1]
            elif twig.type not in ("|", "|&"):
                stages.append(self.statement(twig))
        return chain

    def _redirect(self, twig: Twig, onto: Simple | Block) -> list[Twig]:
        """Add one redirect. Returns what the parser has wrongly put inside it."""
        before = self._source[max(twig.start_byte - 1, 0) : twig.start_byte]
        if before == b"}" or (
            twig.children[0].type == "file_descriptor" and before not in b" \t\n;&|("
        ):
            raise NotUnderstood("a redirect that is joined to a word")
        if twig.type == "heredoc_redirect":
            return self._document(twig, onto)
        children = self._children(twig, one_line=True)
        if children[0].type == "file_descriptor" and not self._text(children.pop(0)).isdigit():
            raise NotUnderstood("an unusual file descriptor")
        operator, *words = children
        if not operator.type.endswith("&-"):
            if not words or any(a.end_byte == b.start_byte for a, b in itertools.pairwise(words)):
                raise NotUnderstood("an unclear redirect")
            self._as_zsh_reads(operator, words, onto)
            onto.redirects.append(
                Redirect(operator.type.replace("<<<", "<<"), self._word(words.pop(0)))
            )
        if words:  # to bash, these are further arguments
            if not (isinstance(onto, Simple) and onto.words):
                raise NotUnderstood("words after a redirect")
            onto.words += map(self._word, words)
        return []

    def _as_zsh_reads(self, operator: Twig, words: list[Twig], onto: Simple | Block) -> None:
        """To zsh `>!` is one operator, and `<1-9>` is a pattern for numbers."""
        at = operator.end_byte
        if _NUMBER_PATTERN.match(self._source, operator.start_byte):
            onto.doubt = NotUnderstood("what zsh takes for a pattern")
        if ">" not in operator.type or self._source[at : at + 1] != b"!":
            return
        onto.doubt = NotUnderstood("bash and zsh take different files for the target of >!")
        if words[0].end_byte > at + 1:
            onto.redirects.append(Redirect(">", self._words.word(at + 1, words[0].end_byte)))
        elif words[1:]:
            onto.redirects.append(Redirect(">", self._word(words[1])))

    def _document(self, twig: Twig, onto: Simple | Block) -> list[Twig]:
        source = self._source
        operator, start, *middle = (c for c in twig.children if c.type != "file_descriptor")
        rest = [child for child in middle if child.type not in ("heredoc_body", "heredoc_end")]
        delimiter = _DELIMITER.fullmatch(self._text(start))
        if not delimiter or not middle or middle[-1].type != "heredoc_end":
            raise NotUnderstood("an unusual here-document delimiter")
        first = source.find(b"\n", start.end_byte) + 1
        edges = [
            start.end_byte,
            *(at for c in rest for at in (c.start_byte, c.end_byte)),
            first - 1,
        ]
        gaps = list(zip(edges[::2], edges[1::2], strict=True))
        if (
            any(a > b or source[a:b].strip(b" \t") for a, b in gaps)
            or b"<<" in source[start.end_byte : first]
        ):
            raise NotUnderstood("more on a here-document's first line than can be followed")
        # The first line that even begins with the delimiter must be the end, and be nothing else.
        indent = rb"\t*" if operator.type == "<<-" else b""
        last = re.compile(rb"^([ \t]*)%s(.*)$" % re.escape(delimiter[2]), re.M).search(
            source, first
        )
        if (
            not last
            or last[2]
            or last.end() != middle[-1].end_byte
            or not re.fullmatch(indent, last[1])
        ):
            raise NotUnderstood("a here-document whose end is unclear")
        if delimiter[1]:
            body: Word = (Text(source[first : last.start()].decode(), True),)
        else:
            body = self._words.document(first, last.start())
        onto.redirects.append(Redirect("<<", body))
        if rest and rest[0].type not in (*_REDIRECTS, "pipeline", "&&", "||"):
            raise NotUnderstood("words after a here-document's start")
        return rest

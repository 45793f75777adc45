"""Turns tree-sitter's tree into `syntax`, and distrusts it on the way.

A tree without errors can still differ from what bash runs. Every byte between two nodes, every
comment and the end of every here-document is therefore checked against bash's own rules.
"""

import itertools
import re
from collections.abc import Iterator

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node as TreeNode

from daemon.policy.known import word_set
from daemon.policy.shell.syntax import (
    Block,
    BlockKind,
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
# A here-document's delimiter that is long, or quoted in an unusual way.
_UNSAFE_DELIMITER = re.compile(
    rb"""(?<!<)<<(?!<)-?\s*(?:[^\s'"\\]{41}|['"](?![\w.-]{1,40}['"]\s)|\S+\\)"""
)
_BLANK = re.compile(rb"(?:[ \t]|\\\n)*")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]|\\\n)*")
_DELIMITER = re.compile(rb"""(['"]?)([\w.-]+)\1""")
_ASSIGNMENT = re.compile(rb"([A-Za-z_]\w*)=")
_NUMBER_PATTERN = re.compile(rb"<\d*-\d*>")
_PLAIN_TEST = {"==", "=", "!=", "!", "&&", "||", "<", ">", "(", ")", "[[", "]]"}
_FILE_TEST = re.compile(rb"-(?:[bcdefghkLnprsSuwxz]|nt|ot|ef)")
_COMPARISON = re.compile(rb"-(?:eq|ne|lt|le|gt|ge)")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
# The tokens that only give a block its shape.
_KEYWORDS = word_set("if then elif else fi while until do done ( ) { } ; $( <( >( ;;")
_BLOCKS: dict[str, BlockKind] = {
    "program": "group",
    "compound_statement": "group",
    "do_group": "group",
    "subshell": "subshell",
    "command_substitution": "subshell",
    "process_substitution": "subshell",
    "if_statement": "maybe",
    "elif_clause": "maybe",
    "else_clause": "maybe",
    "while_statement": "loop",
}
# Where the parser takes one of these for a program's name, bash does not.
_RESERVED = word_set("""
    if then elif else fi while until do done for select case esac in function coproc ! { } [[ ]]
""")


def read(source: bytes, work: Work, depth: int = 0) -> Node:
    """Never raises for bad syntax: what is not understood becomes a block with a `doubt`."""
    if len(source) > MAX_BYTES:
        return Block("group", [], doubt=PastLimit(f"longer than {MAX_BYTES // 1024} KB"))
    work.spend(_parsing_cost(source))
    if source.count(b"<<") > 16 or b"\0" in source or _UNSAFE_DELIMITER.search(source):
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
    """Converts one parsed text. `TreeNode` is the parser's node, and `Node` is ours.

    A method that meets what it cannot vouch for raises `NotUnderstood`. `statement` catches that,
    so the doubt stays with the smallest statement around it.
    """

    def __init__(self, source: bytes, root: TreeNode, work: Work, depth: int) -> None:
        self._source = source
        self._root = root
        self._work = work
        self._depth = depth
        self._words = WordReader(
            source, self._substitution, lambda text: read(text, work, self._depth + 1)
        )

    def statement(self, node: TreeNode) -> Node:
        self._work.spend(15 + 6 * node.child_count)
        if self._depth >= MAX_DEPTH:
            return Block("group", [], doubt=PastLimit("nested too deeply"))
        self._depth += 1
        try:
            if node.type in ("list", "pipeline", "redirected_statement", "negated_command"):
                return self._chain(node)
            return self._unit(node)
        except NotUnderstood as doubt:
            return Block("maybe", self._salvage(node), doubt=doubt)
        finally:
            self._depth -= 1

    def _salvage(self, node: TreeNode) -> list[Node]:
        """The commands that can be made out all the same, so that a deny rule still finds them."""
        found: list[Node] = []
        if node.type == "command":
            plain = (
                Text(self._text(c).decode(errors="replace"), quoted=True) for c in node.children
            )
            found.append(Simple(words=[(text,) for text in plain]))
        pending = node.children[::-1]
        while pending:
            self._work.spend(2)
            if (child := pending.pop()).type == "command":
                found.append(self.statement(child))
            else:
                pending += child.children[::-1]
        return found

    def _text(self, node: TreeNode) -> bytes:
        return self._source[node.start_byte : node.end_byte]

    def _word(self, node: TreeNode) -> Word:
        if self._source[node.start_byte : node.start_byte + 1] == b"#":
            raise NotUnderstood("a word that bash takes for a comment")
        return self._words.word(node.start_byte, node.end_byte)

    def _substitution(self, at: int) -> tuple[Node, int]:
        """The script of the `$(`, `<(` or `>(` at this position, and where it ends."""
        opening = self._root.descendant_for_byte_range(at, at + 2)
        node = opening and opening.parent
        if not (
            opening and node and opening.type in ("$(", "<(", ">(") and opening.end_byte == at + 2
        ):
            raise NotUnderstood("a substitution that the parser does not see")
        return self.statement(node), node.end_byte

    def _children(self, node: TreeNode, *, one_line: bool = False) -> list[TreeNode]:
        """Without comments, and only if nothing but blanks lies between them."""
        children = node.children
        source = self._source
        for left, right in itertools.pairwise(children):
            gap = source[left.end_byte : right.start_byte]
            if not (_BLANK if one_line else _BLANK_LINES).fullmatch(gap):
                raise NotUnderstood("text that the parser skips")
            # Bash removes a line continuation without leaving a blank, and takes a `#` that touches
            # a word for a part of it.
            joined = not gap.replace(b"\\\n", b"")
            if joined and (gap or (right.type == "comment" and left.type != ";")):
                raise NotUnderstood("words that bash joins")
            if one_line and right.type == "comment":
                raise NotUnderstood("a comment inside a command")
        return [child for child in children if child.type != "comment"]

    def _unit(self, node: TreeNode) -> Node:
        if node.type in ("command", "declaration_command", "unset_command", "variable_assignments"):
            return self._simple(self._children(node, one_line=True))
        if node.type in ("variable_assignment", *_REDIRECTS):
            return self._simple([node])
        if node.type in _BLOCKS:
            return Block(_BLOCKS[node.type], self._statements(self._children(node)))
        if node.type == "for_statement":
            keyword, name, *listed, body = self._children(node)
            if keyword.type != "for" or not listed or listed[0].type != "in":
                raise NotUnderstood("a loop over arguments or a menu")
            words = [self._word(item) for item in listed[1:] if item.type != ";"]
            return Block(
                "loop", [self.statement(body)], variable=self._text(name).decode(), words=words
            )
        if node.type == "case_statement":
            return self._case(node)
        if node.type == "test_command":
            return self._test(node)
        raise NotUnderstood(f"a {node.type.replace('_', ' ')}")

    def _statements(self, nodes: list[TreeNode]) -> list[Node]:
        parts: list[Node] = []
        for left, node in zip([None, *nodes], nodes, strict=False):
            if node.type == "&" and parts:  # what runs in the background changes no state here
                parts[-1] = Block("subshell", [parts[-1]])
            elif node.type not in _KEYWORDS:
                is_clause = node.type in ("do_group", "elif_clause", "else_clause")
                if left and left.is_named and not is_clause:
                    gap = self._source[left.end_byte : node.start_byte]
                    if b"\n" not in gap.replace(b"\\\n", b""):
                        raise NotUnderstood("two commands with nothing between them")
                parts.append(self.statement(node))
        return parts

    def _case(self, node: TreeNode) -> Node:
        _case, subject, _in, *items, _esac = self._children(node)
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

    def _leaves(self, node: TreeNode) -> Iterator[TreeNode]:
        """The words and operators of a test, without the expressions that group them."""
        pending = [node]
        while pending:
            current = pending.pop()
            # The endings of unary_, binary_, ternary_ and parenthesized_expression.
            if current is node or current.type.endswith(("y_expression", "d_expression")):
                pending += self._children(current, one_line=True)[::-1]
            else:
                yield current

    def _test(self, node: TreeNode) -> Node:
        leaves = list(self._leaves(node))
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

    def _simple(self, nodes: list[TreeNode]) -> Simple:
        command = Simple()
        for left, node in zip([None, *nodes], nodes, strict=False):
            assigned = _ASSIGNMENT.match(self._source, node.start_byte, node.end_byte)
            if node.type in _REDIRECTS:
                if self._redirect(node, command):
                    raise NotUnderstood("commands after a here-document's start")
            elif left and left.end_byte == node.start_byte:
                raise NotUnderstood("words that bash joins")
            elif assigned and not command.words:
                value = self._words.word(assigned.end(), node.end_byte)
                command.assignments.append((assigned[1].decode(), value))
            elif not command.words and (
                node.type == "variable_assignment" or self._text(node).decode() in _RESERVED
            ):
                raise NotUnderstood("an array, or a keyword out of place")
            else:
                command.words.append(self._word(node))
        return command

    def _chain(self, node: TreeNode) -> Node:
        """The parser hangs redirects on whole lists and binds pipes wrongly, so regroup."""
        chain = Chain([("", [])])
        pending: list[TreeNode] = [node]
        while pending:
            node = pending.pop()
            _, stages = chain.links[-1]
            if node.type in ("list", "pipeline", "negated_command"):
                pending += self._children(node)[::-1]
            elif node.type == "redirected_statement":
                children = self._children(node, one_line=True)
                if children[0].type in _REDIRECTS:
                    stages.append(Simple())
                pending += children[::-1]
            elif node.type in ("&&", "||"):
                chain.links.append((node.type, []))
            elif node.type == "!":
                chain.negated = True
            elif node.type in _REDIRECTS:
                if not stages or isinstance(last := stages[-1], Chain):
                    raise NotUnderstood("a redirect out of place")
                pending += self._redirect(node, last)[::-1]
            elif node.type not in ("|", "|&"):
                stages.append(self.statement(node))
        return chain

    def _redirect(self, node: TreeNode, onto: Simple | Block) -> list[TreeNode]:
        """Add one redirect. Returns what the parser has wrongly put inside it."""
        before = self._source[max(node.start_byte - 1, 0) : node.start_byte]
        if before == b"}" or (
            node.children[0].type == "file_descriptor" and before not in b" \t\n;&|("
        ):
            raise NotUnderstood("a redirect that is joined to a word")
        if node.type == "heredoc_redirect":
            return self._document(node, onto)
        children = self._children(node, one_line=True)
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

    def _as_zsh_reads(
        self, operator: TreeNode, words: list[TreeNode], onto: Simple | Block
    ) -> None:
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

    def _document(self, node: TreeNode, onto: Simple | Block) -> list[TreeNode]:
        """Add a here-document. Returns what follows its start on the same line."""
        source = self._source
        operator, start, *middle = (c for c in node.children if c.type != "file_descriptor")
        rest = [child for child in middle if child.type not in ("heredoc_body", "heredoc_end")]
        delimiter = _DELIMITER.fullmatch(self._text(start))
        if not delimiter or not middle or middle[-1].type != "heredoc_end":
            raise NotUnderstood("an unusual here-document delimiter")
        body_start = source.find(b"\n", start.end_byte) + 1
        # On the rest of the first line, only blanks may lie between the nodes.
        gap_starts = [start.end_byte, *(child.end_byte for child in rest)]
        gap_ends = [*(child.start_byte for child in rest), body_start - 1]
        gaps = zip(gap_starts, gap_ends, strict=True)
        skips_text = any(begin > end or source[begin:end].strip(b" \t") for begin, end in gaps)
        if skips_text or b"<<" in source[start.end_byte : body_start]:
            raise NotUnderstood("more on a here-document's first line than can be followed")
        # The first line that even begins with the delimiter must be the end, and be nothing else.
        indent = rb"\t*" if operator.type == "<<-" else b""
        closing_line = re.compile(rb"^([ \t]*)%s(.*)$" % re.escape(delimiter[2]), re.M)
        last = closing_line.search(source, body_start)
        if (
            not last
            or last[2]
            or last.end() != middle[-1].end_byte
            or not re.fullmatch(indent, last[1])
        ):
            raise NotUnderstood("a here-document whose end is unclear")
        if delimiter[1]:  # it is quoted, so nothing in the body is expanded
            body: Word = (Text(source[body_start : last.start()].decode(), quoted=True),)
        else:
            body = self._words.document(body_start, last.start())
        onto.redirects.append(Redirect("<<", body))
        if rest and rest[0].type not in (*_REDIRECTS, "pipeline", "&&", "||"):
            raise NotUnderstood("words after a here-document's start")
        return rest

"""Reduces a command line to plain pipelines, so that it means the same wherever it is run."""

import re
from collections.abc import Iterator, Mapping

from daemon.base.errors import Refusal
from daemon.base.pipelines import Pipeline, Stage
from daemon.policy.shell.reader import read
from daemon.policy.shell.syntax import Block, Chain, Node, Simple, Substitution, Text, Word
from daemon.policy.work import FULL, OutOfWork, Work

# What the commands that may stand in `$(…)` print, by their words. Each output is one plain word.
Outputs = Mapping[tuple[str, ...], str]

_EXPANDS = re.compile(r"[*?\[]|(?:^|=)~|\{.*(?:,|\.\.).*\}", re.DOTALL)
_JOINS = {"1": "2>&1", "2": ">&2"}


def literal(command: str, outputs: Outputs) -> list[Pipeline]:
    """Raises Refusal, with what its author should change, for anything that a shell would look up.

    A redirection to /dev/null is left out, which only shows more of the output.
    """
    try:
        tree = read(command.encode(), Work(FULL // 10))
    except (OutOfWork, UnicodeError):
        raise Refusal("it is too involved to be read. Make it shorter and plainer") from None
    return list(_pipelines(tree, outputs))


def _pipelines(node: Node, outputs: Outputs) -> Iterator[Pipeline]:
    if isinstance(node, Chain) and not node.negated:
        for operator, stages in node.links:
            yield Pipeline(operator or ";", tuple(_stage(stage, outputs) for stage in stages))
    elif isinstance(node, Block) and node.kind == "group" and not (node.doubt or node.redirects):
        for part in node.parts:
            yield from _pipelines(part, outputs)
    else:
        yield Pipeline(";", (_stage(node, outputs),))


def _stage(node: Node, outputs: Outputs) -> Stage:
    if not isinstance(node, Chain) and node.doubt:
        raise Refusal(f"it cannot be read for certain ({node.doubt}). Write it more plainly")
    if not isinstance(node, Simple):
        raise Refusal("it has a loop, a condition, a subshell or `&`. Write the commands out")
    if node.assignments or not node.words:
        raise Refusal("it sets a variable or only redirects. Leave that out")
    stdin = None
    joins = []
    for redirect in node.redirects:
        target = _word(redirect.target, outputs)
        if redirect.operator == "<<":
            stdin = target
        elif redirect.operator == ">&" and target in _JOINS:
            joins.append(_JOINS[target])
        elif target != "/dev/null":
            raise Refusal("it redirects to or from a file. Leave that out, and give text inline")
    return Stage(tuple(_word(word, outputs) for word in node.words), stdin, tuple(joins))


def _word(word: Word, outputs: Outputs) -> str:
    bare = "".join(p.text if isinstance(p, Text) and not p.quoted else "_" for p in word)
    if _EXPANDS.search(bare):
        raise Refusal("it has a pattern or a `~` that the shell would expand. Write it out, quoted")
    texts = []
    for part in word:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, Substitution):
            texts.append(_output(part, outputs))
        else:
            raise Refusal(f"it uses the variable ${part.name}. Write out its value")
    return "".join(texts)


def _output(substitution: Substitution, outputs: Outputs) -> str:
    script = substitution.script
    if isinstance(script, Block) and not script.doubt and not substitution.as_file:
        inside = [pipeline for part in script.parts for pipeline in _pipelines(part, outputs)]
        match inside:
            case [Pipeline(stages=[Stage(words=["cat"], stdin=str(text))])] if substitution.quoted:
                return text.rstrip("\n")
            case [Pipeline(stages=[stage])] if stage.words in outputs:
                return outputs[stage.words]
    raise Refusal(
        "it uses the output of another command. Write out the value; "
        "long text can be given as \"$(cat <<'EOF' … EOF)\""
    )

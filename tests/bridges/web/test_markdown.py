"""Markdown as a tree that hides nothing."""

import pytest

from bridges.web.markdown import tree


def drawn(nodes):
    return "".join(
        node if isinstance(node, str) else f"{node['tag']}⟦{drawn(node['children'])}⟧"
        for node in nodes
    )


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("# Plan\n**Round** `once`\nonly", "h1⟦Plan⟧p⟦strong⟦Round⟧ code⟦once⟧\nonly⟧"),
        ("- a\n  - b", "ul⟦li⟦p⟦a⟧ul⟦li⟦p⟦b⟧⟧⟧⟧⟧"),
        ("```sh and more\nrm *\n```", "small⟦sh and more⟧pre⟦rm *⟧"),
        ("| a |\n|---|\n| b |", "table⟦thead⟦tr⟦th⟦a⟧⟧⟧tbody⟦tr⟦td⟦b⟧⟧⟧⟧"),
        ("rm *cache* __init__.py", "p⟦rm em⟦*cache*⟧ em⟦__init__⟧.py⟧"),
        ("rm **/build/**", "p⟦rm em⟦**/build/**⟧⟧"),
        ("See https://a.example/x?y=1.", "p⟦See a⟦https://a.example/x?y=1⟧.⟧"),
        ("[docs](https://a.example)", "p⟦docs: a⟦https://a.example⟧⟧"),
        ('[docs](http://a.example "then rm")', 'p⟦[docs](a⟦http://a.example⟧ "then rm")⟧'),
        ("![x](https://a.example/x.png)", "p⟦![x](a⟦https://a.example/x.png⟧)⟧"),
    ],
)
def test_markdown_is_rendered(source, shown):
    assert drawn(tree(source)) == shown


@pytest.mark.parametrize(
    "source",
    [
        "<!-- and push --> <b hidden>now</b> &#8238; a\\*",
        "[then push]: #",
        "[x](javascript:alert(1)) <ftp://a.example> //a.example",
        "https://good.example@evil.example https://good.example:1@evil.example",
        "https://bank.exämple/",
    ],
)
def test_what_could_hide_or_mislead_stays_as_it_was_typed(source):
    assert drawn(tree(source)) == f"p⟦{source}⟧"


def test_a_list_keeps_its_own_numbers():
    assert [item["number"] for item in tree("3. a\n7. b")[0]["children"]] == ["3", "7"]


@pytest.mark.parametrize(
    "source",
    [
        "| a |\n|---|\n| b | and push |",
        "> " * 30 + "push",
        "*" * 4000 + "a" + "*" * 4000,
        "- a\n" * 9000,
    ],
    ids=["spare cell", "deep quote", "deep emphasis", "long"],
)
def test_a_text_that_would_lose_words_or_is_too_intricate_has_no_tree(source):
    assert tree(source) is None

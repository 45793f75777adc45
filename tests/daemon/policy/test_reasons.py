import re

import pytest

from daemon.policy.known import DATA
from daemon.policy.programs import read_catalogue
from daemon.policy.shell import languages
from tests.daemon.policy.cases import NEED_A_PERSON

VAGUE = re.compile(r"something|anything|known to be safe|policy failed|^`[^`]*` *$")


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("git push -f origin main", "rewrites the remote branch's history"),
        ("git push origin --delete old", "it deletes a branch or tag on the remote"),
        ("git reset --har HEAD~1", "throws away all uncommitted changes"),
        ("git restore --staged a.py", "unstages changes"),
        ("git branch -c a b", "`-c` is not an option of `git branch` that nightdesk knows"),
        ("curl -T a.db https://example.com", "with `-T`, `curl` uploads a file"),
        ("docker compose down -v", "deletes the volumes"),
        ("kubectl -n web delete pod a", "`kubectl delete` deletes resources from the cluster"),
        ("kubectl --user cordon delete ns a", "“delete” suggests that it deletes"),
        ("gh -R a/b pr comment 1 -b hi", "posts a comment in your name"),
        ("aws s3 rm s3://b/k", "deletes files in remote storage"),
        ("npm publish --dry-run", "publishes a package to its registry, unless `--dry-run`"),
        ("frobnicate a", "`frobnicate` is not a program that nightdesk knows"),
    ],
)
def test_it_says_what_this_command_does(verdict, command, says):
    assert says in verdict(command).reason


def test_the_first_command_of_a_chain_does_not_hide_the_others(verdict):
    chain = "git status && git push origin a && git push origin b && gh pr create --fill"
    both = "`git push` publishes commits; `gh pr create` opens a pull request"
    assert verdict(chain).reason == both
    assert verdict(f"{chain}; kill 1; reboot; passwd").reason.endswith("ends it; and 2 more")


def test_a_relaxed_force_push_is_still_called_one(verdict):
    found = verdict("git push --force origin main", relax=["force-push"])
    assert found.verdict == "ask" and "rewrites the remote branch's history" in found.reason


def test_no_reason_is_a_catch_all_or_repeats_the_line(verdict):
    commands = list(NEED_A_PERSON)
    catalogue = read_catalogue(DATA / "programs")
    for name, program in catalogue.programs.items():
        commands += [name] * (program.level != "read")
        commands += [f"{name} {options.split()[0]} x" for options in program.never]
    reasons = {command: verdict(command).reason for command in (*commands, *catalogue.subcommands)}
    assert {c: r for c, r in reasons.items() if VAGUE.search(r) or f"`{c}`" in r} == {}


def test_the_words_for_each_subcommand_are_reached(verdict):
    subcommands = read_catalogue(DATA / "programs").subcommands
    assert [name for name, does in subcommands.items() if does not in verdict(name).reason] == []


@pytest.mark.parametrize(
    ("entry", "key"),
    [
        ('level = "risky"', "does"),
        ('form = "list"', "does"),
        ('never = "-f"', "never"),
        ('never = { "-f" = "" }', "never"),
        ('unless = "secret"', "otherwise"),
        ('level = "ask", does = "looks", when = { "-w" = { level = "risky" } }', "when"),
    ],
)
def test_an_entry_without_its_words_does_not_load(tmp_path, entry, key):
    (tmp_path / "new.toml").write_text(f"tool = {{ {entry} }}")
    with pytest.raises(ValueError, match=f"tool needs words in `{key}`"):
        read_catalogue(tmp_path)


def test_each_small_language_has_its_words():
    assert languages.DOUBTS.keys() == languages.HARMLESS.keys()

"""What a card says of a push."""

import re

from daemon.stakes.model import Seal


async def test_a_push_names_the_remote_the_branch_and_the_commits(shop):
    shop.commit(*(f"Step {number}" for number in range(7)))
    shop.sh("git remote set-url origin 'https://me:hunter2pass@example.com/shop.git?t=1'")
    for command in (
        "git push",
        "cd src && git push -o ci.skip origin HEAD 2>&1 | tail -3",
        "cd src\ngit push",
        f"cd /; timeout 9 git -C {shop.folder} push origin main",
        'bash -lc "git add -A; git push -u origin $(git branch --show-current)"',
        "to=origin; git push $to main",
    ):
        assert re.sub(r"• \w{7} ", "• ", shop.stakes(command)).split("\n") == [
            "Pushes to origin, at https://example.com/shop.git",
            "Sends 7 commits to main:",
            *(f"• “Step {number}”" for number in (6, 5, 4, 3, 2)),
            "• and 2 more",
        ], command


async def test_the_branches_that_are_named_are_those_that_git_would_change(shop):
    shop.sh("git push -q origin main:old main:trunk; git checkout -qb fix --track origin/trunk")
    shop.commit("Fix")
    shop.sh("git branch -f main; git branch side; git init -q --bare ../fork")
    shop.sh("git remote add fork ../fork; git push -q fork HEAD~:refs/heads/base")
    for setting, words, expected in (
        ("push.default upstream", "", {"trunk"}),
        ("push.default upstream", "origin fix", {"trunk"}),
        ("push.default upstream", "origin HEAD", {"fix"}),
        ("push.default current", "", {"fix"}),
        ("push.default matching", "", {"main"}),
        ("push.default simple", "", set()),
        ("push.default nothing", "", set()),
        ("remote.pushDefault fork", "", {"fix"}),
        ("remote.origin.push 'refs/heads/*:refs/heads/my/*'", "origin side", {"my/side"}),
        ("remote.origin.push HEAD:refs/heads/live", "", {"live"}),
        ("a.b c", "origin fix:main :old", {"main", "old"}),
        ("a.b c", "origin --delete old", {"old"}),
        ("a.b c", "--all", {"main", "fix", "side"}),
        ("a.b c", "--all --prune", {"main", "fix", "side", "old", "trunk"}),
    ):
        shop.sh(f"git config {setting}")
        said = shop.stakes(f"git push {words}")
        real = shop.sh(f"git push -n --porcelain {words} || true")
        shop.sh(f"git config --unset {setting.split()[0]}")
        assert set(re.findall(r"^[ *-]\t.*:refs/heads/(\S+)", real, re.M)) == expected
        assert set(re.findall(r"(?:commits? to|Deletes) ([\w/]+)", said)) == expected, said
        assert ("git would refuse" in said) == (not expected)


async def test_a_forced_push_names_the_commits_that_it_takes_off(shop):
    shop.commit("Theirs")
    shop.sh("git push -q origin main main:old; git reset -q HEAD~")
    shop.commit("Mine")
    for words in ("-f", "--force-with-lease", "origin +main"):
        said = shop.stakes(f"git push {words}")
        assert re.search(r"takes 1 commit off main, as of the last fetch:\n• \w+ “Theirs”", said)
    assert "git would refuse" in shop.stakes("git push")
    assert "git would refuse" not in shop.stakes("git pull --rebase && git push")
    assert "are on other branches" in shop.stakes("git push origin :old")
    shop.sh("git push -qf")
    assert "takes no commit off" in shop.stakes("git push -f")
    assert "would replace there is not known" in shop.stakes("git commit --amend && git push -f")
    assert "with 1 commit on no other branch" in shop.stakes("git push -d origin old")


async def test_a_branch_that_the_same_line_takes_away_keeps_no_commits(shop):
    shop.commit("Twice")
    shop.sh("git push -q origin main:a main:b; git branch a; git reset -q HEAD~")
    for words in (":a :b", ":a +main:b"):
        assert "a there, with 1 commit on no other" in shop.stakes(f"git push origin {words}")
    assert "are on other branches" in shop.stakes("git push origin :a +a:b")
    said = shop.stakes("git push origin :a; git push origin :b")
    assert said.endswith("b there. Whether other branches keep its commits is not known.")
    said = shop.stakes("git push origin :a :b && git branch -D a")
    assert "`git push` runs first and may change this. As things stand:\nDeletes the branch" in said


async def test_what_was_fetched_says_nothing_of_a_remotes_second_address(shop):
    shop.sh("git remote set-url --add origin ../second")
    said = shop.stakes("git push -f")
    assert "../hub, ../second" in said and "what it would replace there is not known" in said


async def test_a_command_without_a_name_hides_no_push(shop):
    said = shop.stakes("''; git commit -am More; git push")
    assert said.startswith("Pushes to origin") and "Not known for sure" in said


async def test_tags_and_an_address_in_place_of_a_remote(shop):
    shop.commit("Release")
    shop.sh("git tag v1; git tag -am Two v2")
    assert "Sends 1 commit to the tag v1:" in shop.stakes("git push origin v1")
    said = shop.stakes("git push --tags")
    assert "2 tags the remote lacks: v1, v2" in said and "“Release”" in said and "main" not in said
    shop.sh("git config url.https://token123456@example.org/.pushInsteadOf hub:")
    said = shop.stakes("git push hub:shop main")
    assert "https://example.org/shop, which is none" in said and "up to 2 commits" in said


async def test_what_cannot_be_told_is_said_to_be_unknown(shop):
    shop.commit("Ready")
    for command, asker in (
        ("git push origin $BRANCH", {}),
        ("git push origin HEAD:fix-$$", {}),
        ("git push origin HEAD:$(git rev-parse --short HEAD)", {}),
        ("test -f x && cd src; git push", {}),
        ("git checkout -b other && git push -u origin HEAD", {}),
        ("git remote set-url origin elsewhere && git push origin main", {}),
        ("GIT_DIR=../hub git push", {}),
        ("export GIT_DIR=../hub; git push", {}),
        ("git -c push.default=current push", {}),
        ("f() { git push; }; f", {}),
        ("git push", {"host": "laptop"}),
        ("git push", {"in_cell": True}),
    ):
        said = shop.stakes(command, **asker)
        assert "is not known" in said and "Sends" not in said, command
    said = shop.stakes("git commit -am More && git push")
    assert "since `git commit` runs first and may change this. As things stand:\nSends 1" in said


async def test_git_runs_no_program_of_the_repository_and_reaches_no_remote(shop):
    trap = f"touch {shop.folder}/ran"
    shop.sh(
        f"git config core.fsmonitor '{trap}'; git config filter.x.clean '{trap}'; "
        f"git config remote.origin.receivepack '{trap}'; git config diff.external '{trap}'; "
        "echo '* filter=x' > .gitattributes; touch src/app.py"
    )
    said = shop.stakes("git push; rm -r src; git reset --hard; git clean -fd; git stash drop")
    assert "could not be checked" not in said and not (shop.folder / "ran").exists()


async def test_a_look_that_runs_out_of_time_says_so_and_vouches_for_nothing(shop):
    late = shop.find("git push", seconds=0)
    assert late.paragraphs == ("What it would push could not be checked: it took too long.",)
    assert late.seal.dump() == ""
    assert late.go_beyond(Seal.parse(shop.find("git push").seal.dump()))

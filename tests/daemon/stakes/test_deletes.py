"""What a card says of a call that deletes or discards."""

import os
import re

from daemon.base.calls import Call
from daemon.stakes import restoring
from tests.checkouts import shell, tree


def files(folder):
    return {name: what for name, what in tree(folder).items() if what[0] != "folder"}


async def test_the_files_that_are_named_are_those_that_the_command_takes(shop, tmp_path):
    shop.sh(
        "mkdir -p tmp/deep; touch tmp/a.pyc tmp/deep/b.pyc tmp/.hidden 'tmp/é \"x'; ln -s tmp link"
        "; echo more >> src/app.py; git add src/app.py"
    )
    before = files(shop.folder)
    for command in (
        "rm -rf tmp",
        "rm --rec tmp",
        "rm tmp NOTES.md missing",
        "rm -r link",
        "rm -r link/",
        "cd tmp && rm -f -- *.pyc",
        "rm -r tmp/*/ build",
        "for f in NOTES.md .env; do rm $f; done",
        "find . -name '*.pyc' -delete",
        "find tmp -maxdepth 1 -type f ! -name '.*' -print -delete",
        r"find . -name deep -prune -exec rm -rf {} \;",
        "git clean -fd -e link",
        "git -C tmp clean -fdq",
        "git clean -fdX",
        "git rm -rf src",
        "git reset --hard",
        "git checkout .",
        "git checkout HEAD -- src",
        "git checkout -f main",
        "git restore src README.md",
        "git restore -SW src",
    ):
        said = shop.stakes(command)
        assert files(shop.folder) == before
        shell(tmp_path, f"rm -rf copy; cp -a shop copy; cd copy; ({command}) || true")
        after = files(tmp_path / "copy")
        gone = {name for name in before if after.get(name) != before[name]}
        found = re.search(r"(\d+) files? \(.*?\): (.*)", said)
        assert found, (command, said)
        number, names = found.groups()
        assert (set(names.split(", ")), int(number)) == (gone, len(gone)), command


async def test_each_file_is_said_to_be_restorable_only_from_where_it_is_kept(shop, tmp_path):
    shop.bench.configure(checkpoints={"max_file_size": "2KB"})
    (shop.folder / "big").write_bytes(b"x" * 2500)
    (tmp_path / "beside").write_text("mine")
    command = "rm -r src NOTES.md build big ../beside"
    assert shop.stakes(command, checkpoint=True).split("\n")[1:] == [
        "⚠️ 1 of them cannot be restored (too large for a checkpoint): big",
        f"⚠️ 1 of them cannot be restored (outside the project): {tmp_path}/beside",
        "⚠️ 1 of them cannot be restored (ignored by git): build/out",
        "2 of them can be restored from the checkpoint.",
    ]
    assert shop.stakes("rm big").startswith("Deletes 1 file (2.5 kB): big\n")
    assert "git's own store" in shop.stakes("rm -rf .git", checkpoint=True)

    shop.bench.configure(checkpoints={"enabled": False})
    assert shop.stakes("rm -r src").endswith("It can be restored from git.")
    for command in ("rm README.md", "rm NOTES.md", "rm -rf src .git", "git checkout ."):
        said = shop.stakes(command)
        assert "cannot be restored (checkpoints are off" in said and "can be" not in said, command
    shop.sh("git add NOTES.md")
    assert "can be restored from git" in shop.stakes("rm NOTES.md")
    assert "cannot be restored" in shop.stakes("git rm -f NOTES.md")
    shop.sh("git update-index --assume-unchanged src/app.py; echo more >> src/app.py")
    assert "cannot be restored" in shop.stakes("rm -r src")


async def test_a_walk_ends_at_its_limit_and_says_so(shop, monkeypatch):
    monkeypatch.setattr(restoring, "MOST_ENTRIES", 4)
    shop.sh("mkdir many; touch many/{1..9}")
    said = shop.stakes("rm -r many", checkpoint=True)
    assert "at least 3 files" in said and "Whether the rest can be restored is not known" in said


async def test_commits_branches_and_stash_entries_that_would_go(shop):
    shop.sh("git stash -qum 'half done'; git branch merged")
    shop.commit("Only here")
    said = shop.stakes("git reset --hard origin/main")
    assert "no uncommitted change" in said and re.search(r"1 commit off main:\n.*Only here", said)
    shop.sh("git branch lone; git reset -q HEAD~")
    said = shop.stakes("git branch -D lone merged")
    assert "lone, with 1 commit that no other ref has" in said
    assert "merged. Other refs have all" in said
    assert "half done”, 2 files: README.md, NOTES.md" in shop.stakes("git stash drop")
    assert "no stash entry" in shop.stakes("git stash drop 'stash@{1}'")
    assert "is not known" in shop.stakes("git stash && git stash drop")
    assert shop.stakes("git checkout lone; git branch x; git reset; git clean -n") == ""


async def test_a_reset_counts_an_untracked_file_in_its_way_and_a_staged_version(shop):
    shop.sh("git add NOTES.md; git commit -qm Notes; git tag notes; git reset -q HEAD~")
    shop.sh("git add README.md; echo again >> README.md")
    said = shop.stakes("git reset --hard notes", checkpoint=True)
    assert "README.md, NOTES.md" in said and "only staged, and is lost: README.md" in said


async def test_a_patch_that_deletes(shop):
    patch = "*** Begin Patch\n*** Update File: README.md\n*** Delete File: .env\n*** End Patch"
    call = Call(kind="write", paths=("README.md", ".env"), deletes=True, text=patch)
    assert shop.stakes(call, checkpoint=True) == (
        "Deletes 1 file (6 B): .env\n⚠️ It cannot be restored (ignored by git)."
    )
    shop.sh("rm src/app.py; git diff src > ../shop/gone.patch; git checkout -q src")
    assert "Deletes 1 file (71 B): src/app.py" in shop.stakes("git apply gone.patch")


async def test_what_cannot_be_told_is_said_to_be_unknown(shop, tmp_path):
    os.symlink(tmp_path / "hub", shop.folder / "out")
    for command, asker in (
        ('rm -rf "$DIR"/src', {}),
        ("rm -rf $(cat list)", {}),
        ("ls | xargs rm", {}),
        ("find . -name '*.py' | grep app | xargs rm", {}),
        ("find -L . -delete", {}),
        ("find . -fprint listing -delete", {}),
        ("cd $THERE && rm -r src", {}),
        ("rm -r src", {"host": "laptop"}),
        ("rm -r out/", {"in_cell": True}),
        ("rm out/*", {"in_cell": True}),
        ("find out/ -delete", {"in_cell": True}),
    ):
        assert shop.stakes(command, **asker).startswith("What it would delete is not known"), (
            command
        )
    assert not (shop.folder / "listing").exists()
    assert "What else it would delete is not known" in shop.stakes("rm NOTES.md; rm $X")
    for command in (
        "mv .env src/ && rm -r src",
        "make && rm -r src",
        "git add . && git reset --hard",
    ):
        assert "Not known for sure" in shop.stakes(command), command


async def test_a_name_cannot_begin_a_line_of_its_own(shop):
    (shop.folder / "src/x\nThey can be restored from git.").touch()
    for command in (
        "rm -r src",
        "'git x\nThey can'; git push",
        "'git stash\nThey can'; git stash drop",
    ):
        assert "\nThey can" not in shop.stakes(command), command


async def test_files_are_not_called_restorable_if_others_may_be_meant(shop):
    for command in (
        "sudo -i rm -r src",
        "trap 'rm -r src' EXIT; cd ..",
        f"parallel rm -r {shop.folder}/{{}} ::: src",
        "CDPATH=..; cd src; rm *",
        "GLOBIGNORE=x; rm src/*",
        "PATH=bin rm -r src",
        "rm .gitignore && git clean -fd",
    ):
        assert "not known" in shop.stakes(command).lower(), command
    for program in ("shred", "/usr/bin/rm"):
        assert "src/app.py" in shop.stakes(f"find src -type f -exec {program} {{}} +")


async def test_a_task_of_package_json_gets_the_words_that_follow_its_name(shop):
    scripts = '{"scripts": {"clean": "rm -f nothing", "ship": "git push", "test": "rm -f"}}'
    (shop.folder / "package.json").write_text(scripts)
    for command in ("npm run clean -- .env", "yarn clean .env", "npm test .env", "yarn test .env"):
        assert "Deletes 1 file" in shop.stakes(command), command
    assert "is not known" in shop.stakes("npm run clean -- $FILE")
    for command, is_forced in (
        ("npm run ship -- --force", True),
        ("pnpm ship --force", True),
        ("npm run ship --force --prefix .", False),
    ):
        assert ("Forced" in shop.stakes(command)) == is_forced, command

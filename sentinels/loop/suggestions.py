"""Suggests the settings that a project lacks, after a run in it has failed."""

import asyncio
import contextlib
import shutil
from pathlib import Path

from daemon.base.masking import mask, mask_data
from daemon.base.text import fingerprint
from daemon.network.model import read_entries
from daemon.plugin import Context, Refusal
from sentinels.loop import recipes
from sentinels.loop.checkout import git_data, names
from sentinels.loop.host_records import HostRecords
from sentinels.loop.model import Run
from sentinels.loop.recipes import Folder, Recipe
from sentinels.loop.settings import Project, Settings

MOST_HOSTS = 10

_NO_FAULT_OF_SETTINGS = ("done", "cancelled", "login-expired")


async def advice(context: Context[Settings], run: Run) -> str:
    """For a run that has its ending: the settings that its project lacks, if it has failed.

    A project gets the same suggestion once. The run that got it gets it again, as after a kill.
    """
    if not run.ending or run.ending.reason in _NO_FAULT_OF_SETTINGS:
        return ""
    listed, project = context.settings.project_of(run.order.cwd)
    is_own = bool(listed) and Path(listed).is_relative_to(run.project)
    folders = [listed] if is_own else _down_to(run.project, run.order.cwd)
    folder, found = folders[0], Recipe()
    if project.check is None or project.setup is None:
        with contextlib.suppress(Refusal, OSError):  # such as a folder that is in no repository
            folder, found = await asyncio.to_thread(_first_recipe, run, folders, project.setup)
    text = _in_words(folder, project, found, _refused_hosts(context, run), is_own=is_own)
    if not text:
        return ""
    key, said = f"loop.advice:{folder}", fingerprint(text)
    earlier = context.store.get(key)
    if earlier and earlier["said"] == said and earlier["run"] != run.id:
        return ""
    context.store.put(key, {"said": said, "run": run.id})
    return text


def _down_to(root: str, cwd: str) -> list[str]:
    """The root comes first, since it has the lock file of a workspace."""
    inside = [each for each in (Path(cwd), *Path(cwd).parents) if each.is_relative_to(root)]
    return [str(each) for each in reversed(inside)] or [root]


def _first_recipe(run: Run, folders: list[str], own_setup: str | None) -> tuple[str, Recipe]:
    """From the owner's commit: a new checkout holds no other file, and no agent has written it."""
    commit = run.base_commit or (run.baseline and run.baseline.commit) or "HEAD"
    programs = [name for name in recipes.PROGRAMS if shutil.which(name)]
    for folder in folders:
        paths = set(names(git_data(folder, "ls-tree", "-r", "-z", "--name-only", commit)))
        read = paths.intersection(recipes.READ)
        held = {path: git_data(folder, "cat-file", "blob", f"{commit}:./{path}") for path in read}
        texts = {path: data.decode("utf-8-sig", "replace") for path, data in held.items()}
        found = recipes.recipe(
            Folder(paths=paths, texts=texts, programs=programs, own_setup=own_setup)
        )
        if found.setup or found.check:
            return folder, found
    return folders[0], Recipe()


def _refused_hosts(context: Context[Settings], run: Run) -> list[str]:
    """Names only: a list opens an address on the owner's own network. None that they denied."""
    records = HostRecords(context)
    answers = {card.host: card.answer for card in records.cards_of(run.id)}
    listed = read_entries(context.settings.hosts_for(run.order.cwd))
    found = {
        visit.host.name
        for step, visit in records.visits(run.id)
        if visit.outcome == "refused"
        and not visit.host.addresses
        and not any(entry.covers(visit.host) for entry in listed)
        and answers.get(visit.host.name) not in ("denied", "project")
        # What is refused in a turn and gets no card is the agent's own service, or is reserved.
        and (step != "turn" or visit.host.name in answers)
        and mask(visit.host.name) == visit.host.name
    }
    return sorted(found)[:MOST_HOSTS]


def _in_words(
    folder: str, project: Project, found: Recipe, hosts: list[str], *, is_own: bool
) -> str:
    """All of it is TOML, so that it can be pasted whole."""
    import tomlkit  # slow to import, and needed only after a run has failed

    lacking: dict[str, object] = {}
    if project.setup is None and found.setup:
        lacking["setup"] = found.setup
    if project.check is None and found.check:
        lacking["check"] = found.check
    if hosts:
        lacking["hosts"] = [*project.hosts, *hosts]
    if not lacking:
        return ""
    # Only the nearest table counts, so a new one has to repeat what a wider one says.
    inherited = {} if is_own else project.model_dump(mode="json", exclude_defaults=True)
    where = "Set them in its table in" if is_own else "Add this to"
    remarks = [f"This project lacks settings that may have helped. {where} config.toml:"]
    if "setup" in lacking and project.check and found.enter and ".venv" not in project.check:
        remarks.append(f"To use what this setup installs, begin the check with: {found.enter}")
    if hosts:
        remarks.append("The run asked for these hosts, and was refused. Keep only those you trust.")
    table = tomlkit.dumps({"loop": {"projects": {folder: mask_data(inherited) | lacking}}})
    return "".join(f"# {remark.strip()}\n" for remark in remarks) + table.strip()

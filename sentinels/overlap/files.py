"""The files of each activity, put together from the events that tell of their changes. Pure."""

from daemon.plugin import Event, events


class FileLists:
    """Events that are seen a second time, in their order, leave the lists as they were."""

    def __init__(self) -> None:
        self._lists: dict[str, dict[str, bool]] = {}  # for each file, whether it is uncommitted
        self._heard: dict[str, float] = {}

    def see(self, event: Event) -> None:
        if edited := event.of(events.ActivityEdited) or _as_stored_by_0_1(event):
            key = event.subject or ""
            known = {} if edited.whole else self._lists.get(key, {})
            self._lists[key] = (
                {path: standing for path, standing in known.items() if path not in edited.dropped}
                | dict.fromkeys(edited.committed, False)
                | dict.fromkeys(edited.uncommitted, True)
            )
            self._heard[key] = event.ts

    def of(self, key: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """All the files of an activity, and the uncommitted ones."""
        files = self._lists.get(key, {})
        return tuple(files), tuple(path for path in files if files[path])

    def forget(self, *, before: float) -> None:
        for key in [key for key, heard in self._heard.items() if heard < before]:
            del self._lists[key], self._heard[key]


def _as_stored_by_0_1(event: Event) -> events.ActivityEdited | None:
    """That release listed all the files with every change of an activity."""
    changed = event.of(events.ActivityChanged)
    if changed is None or changed.uncommitted is None:
        return None
    return events.ActivityEdited(
        whole=True, committed=changed.files, uncommitted=changed.uncommitted
    )

"""Finds out what a held call would push, delete or run, for its card. It decides nothing.

    service       has a call looked at in a thread, within a time limit
    look          hands each of a command's `steps` to whichever of the next three knows it
    pushes        what goes where, by `refspecs`, `git_settings` and `commits`
    deletes       the files that go, with `discards` for git's commands and `restoring`
    scripts       the text that runs, with `tasks` for npm, make and their kin
    ground        the only way to the disk and to git, with the limits on both

Only `service` and `model` are loaded before the first call is held.
"""

"""One checkout's files and their history. All of this blocks, and runs in worker processes.

Git is only ever asked: what it ignores, where HEAD is, and how two texts differ. It stores
nothing, so no filter can change a byte and no `git gc` can lose one.

    orders        what the daemon calls, with the types in `terms`
    database      the archive's file: present `entries`, the history, and the contents
    scan          brings it up to date, after a `survey` of the `disk` and of each `repository`
    holding       whether it holds all that a call would destroy
    attribution   whose a change is
    summary       a conversation's changes, with `commits`, and `diffs` made by `comparing`
    lookups       lighter questions: which files it has edited, and what is left out
    reverting     an undo: its `plan`, with `merging`, and then `restore`
"""

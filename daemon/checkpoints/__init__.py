"""Records what a project holds, so that an agent's changes can be shown and taken back.

docs/undo.md is the manual. There are two stores. Each checkout has an `archive`, with its files
and every change to them, which only worker processes open. The daemon's database has the names
of the checkpoints, and the spans of time in which a conversation was in a turn or in a call. Who
made a change is worked out from the two whenever it is asked for.

Both count in moments. A moment stands for one scan of a checkout: it is the time in microseconds,
raised where that is needed to keep a checkout's scans in order.

    scanner      scans a checkout, one piece of work at a time, and keeps the `records`
    trail        takes the checkpoints of turns and calls, and keeps their `spans` and `marks`
    strays       ends the spans whose end was never reported
    naming       finds the conversation that the owner means, also by its run
    review       shows what a conversation has changed
    undo         takes it back
    messages     puts both before the owner in a chat
    retention    bounds the archives by age and size
"""

"""Decides which calls need a person. docs/policy.md is the manual.

One judgement goes like this:

1. `service` builds a `Scope` from the settings: the project, the profile and the owner's rules.
2. `judge` hands the call to whatever examines its kind: `shell/` for a command line, `paths` for a
   file, `network` for an address, `tools` for the rest. Commands use the other examiners too.
3. No examiner decides anything. Each adds to one list of `concerns`, and to one of `changes`.
4. `stakes` weighs the concerns that are about changes: what would be lost, and whether a checkpoint
   could hold it. `stashes` weighs whose entry a pop takes. The strictest concern then gives the
   `Verdict`.
5. `overwriting` adds where a tool or git may wipe out an ignored file, or what is only staged.
6. Under `confined`, only the concerns that come of the owner's own word count, unless the call
   takes effect outside the cell. No step looks at the disk for a call from a cell.

Every step is charged to a budget (`work`). What does not fit into it is held, never allowed.

    paths      expands a name or pattern, and has `access` judge each path that it comes to
    folders    looks into a folder that is taken whole, with `search_walk`, `globs`, `search_words`
    effects    lists what a change would do, going by the disk; `scratch` knows the temporary folder
    rule_set   matches the owner's rules, which `daemon.config.rules` parses
    offers     words the rule that a card offers; `granted` stores it once it is taken
    review     finds rules that mislead; `adopted` picks those of an agent that count
    programs   the catalogue in data/programs/; `known` and `secrets` use data/places.toml
    publishing tells the outward calls, by data/publishing.toml
    disk       reads folders and files, and `stash_list` a repository's stash
"""

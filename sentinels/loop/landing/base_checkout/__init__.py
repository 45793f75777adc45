"""Moves the owner's branch together with the checkout that has it, around their uncommitted work.

`git merge` will not do: it overwrites ignored files, runs filters from files that it has just
written, and leaves no trace by which to take back a half-written checkout. All of this blocks.
"""

"""Reads a shell command line and finds out what it would do, in bash and in zsh alike.

From the text to its concerns:

1. `reader` and `words` turn the text into the small tree of `syntax`.
2. `walk` follows the tree down every branch, with the directories and variables that are possible
   there. `values` expands each command's words into every list of arguments that they may become.
3. `commands` judges one such list by the catalogue of programs. `operands` judges each argument by
   its role, with `languages` and `searches`. `special/` has the programs that fit no table.
4. `owners_rules` lays the owner's rules over what was found in that command.

Whatever is not understood becomes a concern, and the rest is judged all the same, so that a deny
rule still finds its command. `rough_split` does that for a line that could not be followed at all.
"""

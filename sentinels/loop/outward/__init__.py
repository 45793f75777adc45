"""Carries out a run's pushes, pull requests and comments once they are allowed.

When the agent makes the call:

1. `plan` decides from the text if it can be run outside, with `pushes`, `forges` and `options`.
2. `pinning` fixes the commits that it stands on, as an `Errand`. `owner` says where they would go.

When its card is answered:

3. `carrier` takes each errand in its turn, once, and tells the agent and the owner.
4. `scratch` runs it, in a repository that has the owner's settings and none of the run's files.

`lag` tells the agent and the owner when the remote would have less than the run.

docs/outward.md is the guide.
"""

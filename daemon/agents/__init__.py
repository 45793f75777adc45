"""What every agent bridge, and whatever starts turns, has in common. It names no vendor.

A bridge is made of four parts, and docs/plugins.md walks through them:

    program.py   Program, AgentSettings   finding the agent, its version and its environment
    hooks/       AgentHooks, FiredHook    its hooks
    headless/    HeadlessTurn             a turn that the daemon starts
    attach/      HookAttacher             attach, detach and doctor

bridge.py puts the first three together. runner.py is what other plug-ins see of the result, and
supervision/ is how they use it.
"""

"""Changes and undos as the owner meets them in a chat: notices, and their buttons.

errand     what a button or a command asks for
wording    the notices
errands    stores each errand, and carries it out
turns      puts the diffstat into the message for a finished turn
removals   reports a turn that removes much of its project
"""

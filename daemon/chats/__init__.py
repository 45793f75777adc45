"""What every chat bridge has in common. It names no chat service.

A bridge describes its service's errors as a `Service`, and subclasses `KitChannel`. What is left
for it to write is how a notice becomes a message, and how an update is fetched and read.

    outwards   sending.py   the one queue of calls, and its waits
               layout.py    a notice cut to one message, with a file for the rest
               refusals.py  a message that the service will not take
               threads.py   the status at the head of a conversation's thread
    inwards    incoming.py  who may decide, and each update taking effect once
               downloads.py the files that the owner sends
    both       records.py   which messages stand for which notice
               health.py    whether taps arrive and messages leave
"""

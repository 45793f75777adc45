"""The one door that every call passes, whichever agent or script it comes from.

Start with service.py. A call that is answered at once also meets open_calls.py, verdicts.py and
reports.py. One that waits for a person goes on to asking.py and holding.py.
"""

"""The account of a conversation: how it stands, and what was asked, done, decided and answered.

It is read from what the layers below have stored, so it can be had without a daemon too.
"""

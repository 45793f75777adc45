"""What plug-ins provide, so that the core can write to any conversation and tell of it once."""


class FailureReporter:
    """Provided under the name of a turn's failure, by a plug-in that tells the owner of those."""

"""Errors that are meant for the person or program that caused them."""


class Refusal(Exception):
    """A request that cannot be met. The message names the cause and is safe to show."""

    status = 409
    code = "CONFLICT"

    def __init__(self, message: str, *, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.status = status or self.status


class Invalid(Refusal):
    status = 400
    code = "VALIDATION_ERROR"


class Forbidden(Refusal):
    status = 403
    code = "FORBIDDEN"


class NotFound(Refusal):
    status = 404
    code = "NOT_FOUND"


class Disabled(Refusal):
    code = "DISABLED"


class ConfigError(Invalid):
    """Something that the owner must fix before a retry can help."""


class Unreachable(Refusal):
    status = 503
    code = "UNAVAILABLE"

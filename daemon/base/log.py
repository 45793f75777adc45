"""The process's own log on standard error: readable on a terminal, JSON anywhere else."""

import logging
import sys

from daemon.base.imports import hidden
from daemon.base.masking import mask

with hidden("rich"):  # for its tracebacks, which would hold 3 MiB
    import structlog


class _Masked(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        # The finished line, since libraries put tokens into URLs, reprs and tracebacks.
        return mask(super().format(record))


def configure(level: str) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamps, _Masked.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_Masked(processor=renderer, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("nightdesk").setLevel(level.upper())


def logger(name: str) -> structlog.stdlib.BoundLogger:
    return structlog.stdlib.get_logger(f"nightdesk.{name}")

"""Logging that names no patient. Studies go by job and exam number."""

import logging
import os

from bmcad.privacy import describe, silence_libraries

PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            line += f" ({describe(record.exc_info[1])})"
        if "JOURNAL_STREAM" in os.environ:
            return f"<{PRIORITIES.get(record.levelno, 2)}>{line}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname} {line}"


def start_logging(level: int = logging.INFO) -> None:
    silence_libraries()
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("bmcad").setLevel(level)

"""Logging for the commands that run until they are stopped."""

import logging


def log_to_stderr() -> None:
    """Our own news, but only the warnings of libraries: theirs can hold addresses and secrets."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("rackwise").setLevel(logging.INFO)

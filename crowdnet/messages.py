"""Send a command's messages to standard error."""

import logging
import warnings


def show_messages() -> None:
    log = logging.getLogger("crowdnet")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    # Pillow warns of large and odd images, which get a line of our own where it matters.
    warnings.filterwarnings("ignore", module=r"PIL\.")

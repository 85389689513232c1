"""Pins: the devices that a file assigns its ops to."""

import re

_LOCAL_CPU = re.compile(r"(/?job:localhost)?(/?replica:0)?(/?task:0)?(/?(device:)?cpu(:[0*])?)?/?", re.IGNORECASE)


def is_foreign_pin(device: str) -> bool:
    """Whether a pin names anything but the local CPU."""
    return not _LOCAL_CPU.fullmatch(device)

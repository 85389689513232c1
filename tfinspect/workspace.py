"""`Model`, `load` and `devices` under an import path that earlier releases gave them. They live in `tfinspect.api`."""

from tfinspect.api import Model, devices, load
from tfinspect.api import RunOptions as Running

__all__ = ["Model", "Running", "devices", "load"]

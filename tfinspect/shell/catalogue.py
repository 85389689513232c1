"""Every command, by name."""

import importlib

from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean
from tfinspect.commands.declare import Command

# Each command's module, so that a call imports only the one that it needs.
_MODULES = {
    "tfinspect.commands.overview": "info io types functions summary cache",
    "tfinspect.commands.listings": "ls show shapes tree weights",
    "tfinspect.commands.edges": "consumers producers controls path draw",
    "tfinspect.commands.values": "eval",
    "tfinspect.commands.score": "score",
    "tfinspect.commands.traces": "trace profile devices",
    "tfinspect.commands.gates": "check diff",
    "tfinspect.commands.extract": "extract",
    "tfinspect.explorer.command": "explore",
    "tfinspect.commands.repl_state": "feed unfeed feeds let device real reset signature cd pwd open",
}
HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
JOBS = {  # how the help lists them
    "Understand a model": "summary io info explore weights ls show shapes tree types functions",
    "Follow its graph": "producers consumers controls path draw",
    "Run it, and debug a value": "eval trace profile devices",
    "Score, convert and gate it": "score extract diff check",
    "Keep for later commands": "feed unfeed feeds let device real reset signature cd pwd open",
    "Set up": "repl completion cache",
}
ALIASES = {"freeze": "extract"}
REPL_ONLY = tuple(_MODULES["tfinspect.commands.repl_state"].split())


def find(name: str, others: tuple[str, ...] = ()) -> Command:
    """`others` are the words that the caller handles itself, for suggestions."""
    name = ALIASES.get(name, name)
    if name not in HOMES:
        near = did_you_mean(name, [*HOMES, *others])
        raise UsageError(f"There is no command '{brief(name)}'.{near or ' The help command lists them.'}")
    members = vars(importlib.import_module(HOMES[name])).values()
    return next(each for each in members if isinstance(each, Command) and each.name == name)

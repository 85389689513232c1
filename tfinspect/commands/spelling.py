"""The library's advice, written as it is typed on the command line and in the REPL."""

import shlex
from collections.abc import Sequence

from tfinspect.backends.options import RunOptions, Selection
from tfinspect.base.notes import Spelling
from tfinspect.commands.options import Loading, option_of

_IRREGULAR = {"signature": "-s", "inputs": "--input", "runtimes": "--runtime"}


class CommandLineSpelling(Spelling):
    def option(self, keyword: str, *values: str) -> str:
        flag = self.name(keyword)
        spelled = (f"{flag}={value}" if value.startswith("-") else f"{flag} {value or repr('')}" for value in values)
        return " ".join(spelled) or flag

    def name(self, keyword: str) -> str:
        if keyword in _IRREGULAR:
            return _IRREGULAR[keyword]
        for group in (Loading, RunOptions, Selection):
            if keyword in group.__annotations__:
                return option_of(group, keyword).flags[-1]
        return "--" + keyword.replace("_", "-")

    def off(self, keyword: str) -> str:
        return f"--no-{keyword}"

    def feed(self, name: str, value: str = "VALUE") -> str:
        return f"-f {name}={value}"

    def const(self, name: str, value: str) -> str:
        return f"--const {name}={value.lower() if value == 'False' else value}"

    def pair(self, ours: str, theirs: str) -> str:
        return f"--pair {ours}={theirs}"

    def data(self, name: str, source: str) -> str:
        return f"--data {name}={source}"

    def shape(self, name: str, sizes: str) -> str:
        return f"--shape {name}={sizes}"

    def command(self, method: str, *options: str) -> str:
        return " ".join([method, *options])

    def extract(self, model: str, outputs: Sequence[str], inputs: Sequence[str], path: str) -> str:
        cuts = (word for name in inputs for word in ("--input", name))
        return shlex.join([*self._extract_from(model), *outputs, *cuts, "-o", path])

    def _extract_from(self, model: str) -> list[str]:
        return ["tfinspect", "extract", model]

    def json_of(self, method: str) -> str:
        return f"{method} --json"

    def weights_alone(self) -> str:
        return "tfinspect weights"


class ReplSpelling(CommandLineSpelling):
    """In the REPL the model is open already, so the loading options belong to `open` and `signature`."""

    def option(self, keyword: str, *values: str) -> str:
        if keyword == "signature":
            return " ".join(["signature", *values])
        spelled = super().option(keyword, *values)
        return f"open MODEL {spelled}" if keyword in Loading.__annotations__ else spelled

    def _extract_from(self, model: str) -> list[str]:
        return ["extract"]


class ExplorerSpelling(CommandLineSpelling):
    def feed(self, name: str, value: str = "VALUE") -> str:
        return f"{name}={value} (the key f)"

    def command(self, method: str, *options: str) -> str:
        is_for_axes = method == "eval" and any(option.startswith("--axes") for option in options)
        return "the key a" if is_for_axes else super().command(method, *options)

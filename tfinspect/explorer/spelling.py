"""The library's advice, as it is followed inside the explorer."""

from tfinspect.shell.spelling import CommandLineSpelling


class ExplorerSpelling(CommandLineSpelling):
    def feed(self, name: str, value: str = "VALUE") -> str:
        return f"{name}={value} (the key f)"

    def command(self, method: str, *options: str) -> str:
        is_for_axes = method == "eval" and any(option.startswith("--axes") for option in options)
        return "the key a" if is_for_axes else super().command(method, *options)

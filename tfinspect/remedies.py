"""The next step that an error or a note advises, in the words of whoever called.

The library names a remedy by its Python keyword or method. `Spelling` writes it for Python, and the command line and
the REPL each override it, so that advice can always be typed as it is shown.
"""


class Spelling:
    def option(self, keyword: str, *values: str) -> str:
        """A keyword of `load` or of a method. Without a value it is a switch; several values are a list."""
        return f"{keyword}={(values[0] if len(values) == 1 else list(values)) if values else True!r}"

    def name(self, keyword: str) -> str:
        """The keyword alone, for a sentence about it."""
        return f"{keyword}="

    def off(self, keyword: str) -> str:
        """A switch that is on by default, turned off."""
        return f"{keyword}=False"

    def const(self, name: str, value: str) -> str:
        return f"const={{{name!r}: {value}}}"

    def feed(self, name: str, value: str = "VALUE") -> str:
        return f"feeds={{{name!r}: {value if value == 'VALUE' else repr(value)}}}"

    def shape(self, name: str, sizes: str) -> str:
        """`sizes` has commas between them."""
        return f"shapes={{{name!r}: [{sizes}]}}"

    def command(self, method: str, *options: str) -> str:
        """A method of `Model`, with options that are already spelled."""
        return f"{method}({', '.join(options)})"

    def json_of(self, method: str) -> str:
        return f"{method}().as_json()"

    def weights_alone(self) -> str:
        """How to list a checkpoint that has no graph."""
        return "load(PATH, weights_only=True).weights()"

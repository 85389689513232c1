"""The user's own Python files, and the names that they give. Here they are parsed, not run."""

import ast
from collections.abc import Sequence
from pathlib import Path

from tfinspect import files
from tfinspect.arguments import PathLike
from tfinspect.errors import UsageError
from tfinspect.notes import spelled


class UserCode:
    def __init__(self, paths: Sequence[PathLike]) -> None:
        self.paths = [Path(path).expanduser() for path in paths]
        self.sources: list[bytes] = []
        self._names: set[str] = set()
        self._packages: set[str] = set()
        for path in self.paths:
            try:
                self.sources.append(path.read_bytes())
                tree = ast.parse(self.sources[-1], path.name)
            except (OSError, SyntaxError, ValueError) as error:
                cause = files.reason(error) if isinstance(error, OSError) else str(error)
                raise UsageError(
                    f"Cannot read {path}: {cause}. Give {spelled().name('keras_code')} a Python file."
                ) from None
            for node in ast.walk(tree):
                self._take(node)

    def gives(self, name: str) -> bool:
        """`name` may be a registered one, as in `package>Class`. Importing a package registers its classes."""
        package, _, plain = name.rpartition(">")
        return plain in self._names or package in self._packages

    def _take(self, node: ast.AST) -> None:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            self._names.add(node.name)
        elif isinstance(node, ast.Assign):
            self._names.update(target.id for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.ImportFrom):
            self._names.update(each.asname or each.name for each in node.names)
        elif isinstance(node, ast.Import):
            self._packages.update(each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("register_keras_serializable"):
            given = [*node.args[1:], *(each.value for each in node.keywords if each.arg == "name")]
            self._names.update(str(each.value) for each in given if isinstance(each, ast.Constant))

"""The method of `Model` that holds it to rules."""

import os
from typing import TYPE_CHECKING

from tfinspect.api.feeding import Feeding
from tfinspect.arguments import PathLike, Texts, checked, read_texts

if TYPE_CHECKING:
    from tfinspect.check.findings import Finding


class Judging(Feeding):
    @checked
    def check(
        self,
        *,
        ignore: Texts = (),
        allow: Texts = (),
        io: PathLike | None = None,
        deny_ops: Texts = (),
        only_ops: Texts | os.PathLike[str] | None = None,
        max_params: int | None = None,
    ) -> "list[Finding]":
        """The findings in every MetaGraph, or in the one that `tags` chose. `only_ops` may be the Path of a list."""
        from tfinspect.check import checker, contract
        from tfinspect.check.op_lists import read_op_types

        if only_ops is not None:
            only_ops = (
                read_op_types(only_ops) if isinstance(only_ops, os.PathLike) else read_texts(only_ops, "only_ops")
            )
        saved = None if io is None else contract.read(os.fspath(io))
        policy = checker.Policy(ignore, allow, saved, deny_ops, only_ops, max_params, self._named_signature is not None)
        return checker.check([self._opened, *map(self._open, self._stored[1:])], self.file, policy)

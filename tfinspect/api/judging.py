"""The methods of `Model` that hold it to rules, or to another model."""

import os
from typing import TYPE_CHECKING

from tfinspect.api.base import ModelBase
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.feeding import Feeding, Feeds
from tfinspect.arguments import PathLike, Texts, checked, completed, read_texts, wrong
from tfinspect.run.options import RunOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.check.findings import Finding
    from tfinspect.compare.changes import Change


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

    @checked
    def diff(
        self,
        other: "ModelBase | PathLike",
        feeds: Feeds = None,
        *,
        values: bool = False,
        rtol: float | None = None,
        atol: float | None = None,
        save: PathLike | None = None,
        **how: "Unpack[RunOptions]",
    ) -> "list[Change]":
        """What changed from this model to `other`, which is a Model or a path.

        A signature that was chosen for this model holds for `other` too, unless it lacks it or has its own choice.

        With `values`, both run on the same feeds, and `save` writes both sides of each output that differs.
        """
        if not isinstance(other, ModelBase):
            if not isinstance(other, str | os.PathLike):
                raise wrong("other", other, "a Model or a path")
            with ModelBase(other, op_libraries=self.op_libraries, verbose=self.verbose) as second:
                return self.diff(second, feeds, values=values, rtol=rtol, atol=atol, save=save, **how)
        if other._named_signature is None and self._named_signature in other.signatures:
            other.signature = self._named_signature
            try:
                return self.diff(other, feeds, values=values, rtol=rtol, atol=atol, save=save, **how)
            finally:
                other.signature = None
        completed(RunOptions, how)
        request = self._request(None, feeds, how) if values else None
        from tfinspect.compare.changes import structural_changes
        from tfinspect.tensors.tolerance import Tolerance

        if save:
            self.writable(other.writable(save), 2)
        tolerance, every = Tolerance(rtol, atol), self._named_signature is None and other._named_signature is None
        changes = structural_changes(self._opened, other._opened, tolerance, every)
        if request:
            from tfinspect.compare.parting import value_changes

            with diagnosing(self._opened, other._opened):
                changes += value_changes(self._opened, other._opened, request, tolerance)
        sides = [
            (f"{s}/{c.name}", array) for c in changes for s, array in zip(("model", "other"), c.arrays, strict=False)
        ]
        if save and sides:
            from tfinspect.run.saving import save_arrays

            save_arrays(os.fspath(save), sides)
        return changes

"""The methods of `Model` that hold it to rules, or to another model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tfinspect.api.base import ModelBase
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.feeding import Feeding, Feeds
from tfinspect.arguments import PathLike, Texts, checked, completed, read_texts, wrong
from tfinspect.errors import UsageError
from tfinspect.notes import spelled
from tfinspect.run.options import RunOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.check.findings import Finding
    from tfinspect.compare.record import Change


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
        outputs_only: bool = False,
        by: str = "op",
        **how: "Unpack[RunOptions]",
    ) -> "list[Change]":
        """What changed from this model to `other`, which is a Model or a path.

        A signature that was chosen for this model holds for `other` too, unless it lacks it or has its own choice.

        With `values`, both run on the same feeds, and `save` writes both sides of each output that differs.
        `outputs_only` compares only the interface, and with `values` the results. `by` is "op" or "layer".
        """
        completed(RunOptions, how)
        if by not in ("op", "layer"):
            raise wrong("by", by, "one of op layer")
        if outputs_only and by == "layer":
            only, grouped = spelled().name("outputs_only"), spelled().option("by", "layer")
            raise UsageError(f"{only} looks at no layer, so {grouped} has nothing to group. Leave one of them out.")
        with self._compared_with(other) as second:
            request = self._request(None, feeds, how) if values else None
            from tfinspect.compare.by_layer import by_layer
            from tfinspect.compare.changes import interface_changes, structural_changes
            from tfinspect.compare.record import ChangeList
            from tfinspect.tensors.tolerance import Tolerance

            if save:
                self.writable(second.writable(save), 2)
            ours, theirs, tolerance = self._opened, second._opened, Tolerance(rtol, atol)
            every = self._named_signature is None and second._named_signature is None
            if outputs_only:
                changes = interface_changes(ours, theirs, every)
            else:
                changes = structural_changes(ours, theirs, tolerance, every)
            if request:
                from tfinspect.compare.parting import output_changes, value_changes

                with diagnosing(ours, theirs):
                    if outputs_only:
                        changes += output_changes(ours, theirs, request, tolerance)
                    else:
                        changes += value_changes(ours, theirs, request, tolerance, in_layers=by == "layer")
        if save:
            _save_sides(save, changes)
        return ChangeList(by_layer(changes, ours) if by == "layer" else changes)

    @contextmanager
    def _compared_with(self, other: "ModelBase | PathLike") -> Iterator[ModelBase]:
        """The other model, open, and for the while under the signature that was chosen for this one."""
        if not isinstance(other, ModelBase):
            if not isinstance(other, str | os.PathLike):
                raise wrong("other", other, "a Model or a path")
            with (
                ModelBase(
                    other,
                    op_libraries=self.op_libraries,
                    verbose=self.verbose,
                    allow_lambda=self._keras.allow_lambda,
                    keras_code=self._keras.code,
                ) as opened,
                self._compared_with(opened) as second,
            ):
                yield second
        elif other._named_signature is None and self._named_signature in other.signatures:
            other.signature = self._named_signature
            try:
                yield other
            finally:
                other.signature = None
        else:
            yield other


def _save_sides(path: PathLike, changes: "list[Change]") -> None:
    from tfinspect.run.saving import save_arrays

    sides = [(f"{s}/{c.name}", array) for c in changes for s, array in zip(("model", "other"), c.arrays, strict=False)]
    if sides:
        save_arrays(os.fspath(path), sides)

"""The method of `Model` that compares it with another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect import files
from tfinspect.api.base import ModelBase
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.feeding import Feeding, Feeds
from tfinspect.arguments import PathLike, checked, completed, wrong
from tfinspect.errors import UsageError
from tfinspect.notes import spelled
from tfinspect.run.options import RunOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.compare.record import Change, ChangeList
    from tfinspect.run.request import Request
    from tfinspect.tensors.tolerance import Tolerance


class Comparing(Feeding):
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
        min_snr: float | None = None,
        arrays: bool = True,
        **how: "Unpack[RunOptions]",
    ) -> "ChangeList":
        """What changed from this model to `other`, which is a Model or a path.

        A signature that was chosen for this model holds for `other` too, unless it lacks it or has its own choice.

        With `values`, both run on the same feeds, and `save` writes both sides of each output that differs.
        `outputs_only` compares only the interface, and with `values` the results. `by` is "op" or "layer".
        Without `arrays`, a change need not keep its two values, which for a large batch is most of the memory.

        With `values`, `other` may be a conversion to TFLite or ONNX. A value then agrees at `min_snr` decibels.
        """
        completed(RunOptions, how)
        if by not in ("op", "layer"):
            raise wrong("by", by, "one of op layer")
        if outputs_only and by == "layer":
            only, grouped = spelled().name("outputs_only"), spelled().option("by", "layer")
            raise UsageError(f"{only} looks at no layer, so {grouped} has nothing to group. Leave one of them out.")
        from tfinspect.compare.by_layer import by_layer
        from tfinspect.compare.record import ChangeList
        from tfinspect.formats.onnx.client import is_onnx
        from tfinspect.tensors.tolerance import Tolerance

        request, tolerance = self._request(None, feeds, how) if values else None, Tolerance(rtol, atol)
        onnx = os.fspath(other) if isinstance(other, str | os.PathLike) and is_onnx(other) else None
        with nullcontext() if onnx else self._compared_with(other) as second:
            if save:
                files.refuse_overwrite(os.fspath(save), [Path(onnx)] if onnx else [])
                self.writable(second.writable(save) if second else save, 2)
            kinds = self.kind == "tflite", second is None or second.kind == "tflite"
            if second and (not any(kinds) or (all(kinds) and not request)):
                if min_snr is not None:
                    raise UsageError(f"{spelled().name('min_snr')} is for the values of a conversion. Leave it out.")
                kept = arrays or bool(save)
                found = ChangeList(self._changes(second, request, tolerance, outputs_only, by == "layer", kept))
            elif not kinds[1]:
                raise UsageError("A conversion is held against its original. Give the original first.")
            elif request is None:
                raise UsageError(
                    "Ops and weights are not compared across formats. "
                    f"Add {spelled().option('values')} {spelled().option('fill', 'random')}, or a real feed."
                )
            else:
                found = self._against_conversion(second or onnx or "", request, min_snr, tolerance, outputs_only)
        if save:
            _save_sides(save, found)
        found[:] = by_layer(found, self._opened) if by == "layer" else found
        return found

    def _changes(
        self,
        second: ModelBase,
        request: "Request | None",
        tolerance: "Tolerance",
        outputs_only: bool,
        in_layers: bool,
        arrays: bool,
    ) -> "list[Change]":
        from tfinspect.compare.changes import interface_changes, structural_changes

        ours, theirs = self._opened, second._opened
        every = self._named_signature is None and second._named_signature is None
        if outputs_only:
            changes = interface_changes(ours, theirs, every)
        else:
            changes = structural_changes(ours, theirs, tolerance, every)
        if request is None:
            return changes
        from tfinspect.compare.parting import output_changes, value_changes

        with diagnosing(ours, theirs):
            if outputs_only:
                return changes + output_changes(ours, theirs, request, tolerance)
            return changes + value_changes(ours, theirs, request, tolerance, in_layers, arrays)

    def _against_conversion(
        self,
        other: ModelBase | str,
        request: "Request",
        min_snr: float | None,
        tolerance: "Tolerance",
        outputs_only: bool,
    ) -> "ChangeList":
        """`other` is a TFLite model, or the path of an ONNX one."""
        from tfinspect.compare.conversion import changes, comparing
        from tfinspect.compare.conversion.converted import ConvertedLite, ConvertedOnnx
        from tfinspect.compare.record import ChangeList

        converted = ConvertedOnnx(other) if isinstance(other, str) else ConvertedLite(other._opened)
        with diagnosing(self._opened):
            standard = comparing.Standard(min_snr, tolerance)
            conversion, lost = comparing.compare(self._opened, converted, request, standard, outputs_only)
        found = ChangeList(changes.changes_of(conversion, lost))
        found.conversion = conversion
        return found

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

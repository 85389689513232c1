"""What the user asks of `extract`, and what comes of it."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tfinspect.backends.request import Fed, Request
from tfinspect.graph.ports import Ports
from tfinspect.model import Operation, Output
from tfinspect.run.opened import Opened

if TYPE_CHECKING:
    from tfinspect.backends.tensorflow.backend import TensorFlowBackend
    from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel


class Wanted(NamedTuple):
    """An input or an output."""

    output: Output
    new: str | None = None  # the name that the user gave it
    known_as: str | None = None  # the name that it goes by, if that is not its op's: a layer's, or one from `let`


class Plan(NamedTuple):
    path: str
    outputs: Sequence[Wanted]
    cuts: Sequence[Wanted]
    constants: Mapping[Output, Fed]
    request: Request  # with the feeds and the options for the verification
    fold: bool
    verify: bool
    drops_asserts: bool = False
    is_for_converter: bool = False  # which runs ops of its own accord, to fold them

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.path)[1].lower()

    @property
    def is_graph(self) -> bool:
        """Whether it is for a frozen GraphDef, and not a SavedModel."""
        return self.path.lower().endswith((".pb", ".pbtxt"))


class Extracted(NamedTuple):
    """What `extract` wrote."""

    path: str
    ports: Ports
    ops: int
    bytes: int
    verified: bool  # it gave the same values as the model
    nearness: str = ""  # for a conversion: how near its outputs are, in words

    def __repr__(self) -> str:
        return f"<Extracted {self.path!r}: {self.ops:,} ops, {'verified' if self.verified else 'not verified'}>"


class Written(NamedTuple):
    """An extracted model, with what ties it to the original."""

    facts: Extracted
    keys: Sequence[Sequence[str]]  # of its inputs and of its outputs, which a frozen graph does not store
    inputs: Mapping[Output, str]  # the op at which each of the model's outputs is fed
    owners: Mapping[str, Operation]  # the model's op for each at the top level


class Source(Opened):
    """The model that is extracted from, which must be one of TensorFlow's. This class only narrows the types."""

    backend: "TensorFlowBackend"
    stored: "TensorFlowModel"

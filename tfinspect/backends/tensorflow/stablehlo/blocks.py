"""A module as plain values, which pass between processes."""

from typing import NamedTuple

from tfinspect.tensors.shapes import Shape

CALL = "func.call"
CONSTANT = "stablehlo.constant"
ENTRY = "main"


class ValueType(NamedTuple):
    dtype: str | None  # TensorFlow's name for it; None for a token, a tuple or an element type that it lacks
    shape: Shape


class Dense(NamedTuple):
    """The elements of a constant."""

    type: ValueType
    content: bytes


class Instruction(NamedTuple):
    """One op. A value is a pair: its producer's position, counting the block's arguments first, and a result index."""

    type: str
    location: str  # JAX's name stack, such as jit(f)/dense/tanh
    inputs: list[tuple[int, int]]  # its operands, then the values that its regions read from around them
    results: list[ValueType]
    attrs: dict[str, str | int | bool | tuple[int, ...] | Dense]
    callee: str | None
    regions: list["Block"]  # of a loop or a branch


class Block(NamedTuple):
    """The body of a function or a region."""

    args: list[tuple[str, ValueType]]  # with their names, which may be empty
    instructions: list[Instruction]
    results: list[tuple[int, int]]


class Place(NamedTuple):
    """A value, by its path from the entry function."""

    positions: tuple[int, ...]  # of each call on the path, and last of the value's producer
    result: int

"""The messages between LiteRT's child process and its parent. Subgraphs, operators and tensors are given by index."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tfinspect.tensors.arrays import Array

NO_GPU = (
    "LiteRT's accelerator finds no GPU. It needs a driver for Vulkan, Metal or Direct3D. On Debian, "
    "apt install libvulkan1 chromium-common brings one in software, for "
    "VK_ICD_FILENAMES=/usr/lib/chromium/vk_swiftshader_icd.json"
)


class Watch(NamedTuple):
    """The tensors to read each time that a subgraph runs."""

    subgraph: int
    inputs: Sequence[int]
    outputs: Sequence[int]
    tensors: Mapping[int, int]  # for each place in the reply, a tensor
    variables: Sequence[int]  # those that are read before the run
    flows: Sequence[Flow]


class Flow(NamedTuple):
    """A WHILE or an IF with something to read inside it."""

    name: str
    is_loop: bool
    inputs: Sequence[int]
    outputs: Sequence[int]
    bodies: Sequence[Watch]  # the condition and the body, or the two branches


class KeptOperator(NamedTuple):
    """One operator, with the tensors that it reads from other operators or from the feeds."""

    number: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Places(NamedTuple):
    """The file offsets of a subgraph's lists, so that a run can shorten them in a copy."""

    inputs: int  # of the field
    outputs: int  # of the field
    operators: int  # of the first item


class Cut(NamedTuple):
    """The part of a subgraph that runs, and the offsets of its lists in the file."""

    places: Places
    inputs: tuple[int, ...]
    steps: tuple[KeptOperator, ...]


class Plan(NamedTuple):
    path: str
    watch: Watch
    feeds: Mapping[int, Array]
    cut: Cut
    is_whole: bool  # the file runs as it is, in one interpreter that keeps its state
    is_delegated: bool = False  # it has an op that only the default delegate runs


class Series(NamedTuple):
    """The values of one tensor: the first ones, and the last if more came than were kept."""

    kept: list[object]
    last: list[object]


class Part(NamedTuple):
    """Some operators of a subgraph, as a file of their own. Its inputs and outputs are by their keys."""

    subgraph: int
    operators: Sequence[int]
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]
    called: Collection[int]  # the subgraphs that they call, at any depth
    shapes: Mapping[int, Sequence[int]] = {}  # new ones, for some tensors


class Placement(NamedTuple):
    """What the GPU accelerator has made of a file."""

    adapter: str
    on_cpu: Mapping[str, str]  # the op types that it does not take, with its reasons
    is_whole: bool

"""Look inside TensorFlow, TFLite and ONNX models without importing TensorFlow.

with tfinspect.load("model.pb") as model:
    print(model.output("dense/Relu").shape)

The names here are the public ones. Each is imported on first use, so that a command loads only what it uses.
"""

import importlib

from tfinspect.version import __version__ as __version__

_HOMES = {
    "api.model": "Model cache_entries clear_cache devices load",
    "api.records": "Controls Feed Function Info LayerRow Neighbour OutputShape ScopeSize Summary TypeCount",
    "backends.findings": "Finding",
    "backends.request": "Device",
    "base.cache": "CacheEntry",
    "base.errors": "Error Interrupted LimitError MissingFeedsError ReadError RunError UnsafeLayerError UsageError",
    "base.notes": "Listener listening",
    "compare.expected": "Mismatch",
    "compare.results": "Change ChangeList Conversion Pair",
    "data.score": "Score",
    "expressions.tensor": "Tensor concat stack",
    "extract.plan": "Extracted",
    "feeds.slot": "FeedText",
    "graph.ports": "Port Ports",
    "graph.weights": "Weight",
    "layers.layer": "Layer LayerList",
    "layers.sketch": "Sketch",
    "model": "Consumer Operation OperationList Output",
    "run.evaluation": "Value ValueList",
    "run.profiling": "Cost CostList Profile",
    "run.tracing": "Trace TraceList",
    "tensors.dtypes": "DType",
    "tensors.stats": "Stats",
}

TYPE_CHECKING = False  # importing `typing` for this would slow the start of a child process
if TYPE_CHECKING:
    from tfinspect.api.model import Model as Model
    from tfinspect.api.model import cache_entries as cache_entries
    from tfinspect.api.model import clear_cache as clear_cache
    from tfinspect.api.model import devices as devices
    from tfinspect.api.model import load as load
    from tfinspect.api.records import Controls as Controls
    from tfinspect.api.records import Feed as Feed
    from tfinspect.api.records import Function as Function
    from tfinspect.api.records import Info as Info
    from tfinspect.api.records import LayerRow as LayerRow
    from tfinspect.api.records import Neighbour as Neighbour
    from tfinspect.api.records import OutputShape as OutputShape
    from tfinspect.api.records import ScopeSize as ScopeSize
    from tfinspect.api.records import Summary as Summary
    from tfinspect.api.records import TypeCount as TypeCount
    from tfinspect.backends.findings import Finding as Finding
    from tfinspect.backends.request import Device as Device
    from tfinspect.base.cache import CacheEntry as CacheEntry
    from tfinspect.base.errors import Error as Error
    from tfinspect.base.errors import Interrupted as Interrupted
    from tfinspect.base.errors import LimitError as LimitError
    from tfinspect.base.errors import MissingFeedsError as MissingFeedsError
    from tfinspect.base.errors import ReadError as ReadError
    from tfinspect.base.errors import RunError as RunError
    from tfinspect.base.errors import UnsafeLayerError as UnsafeLayerError
    from tfinspect.base.errors import UsageError as UsageError
    from tfinspect.base.notes import Listener as Listener
    from tfinspect.base.notes import listening as listening
    from tfinspect.compare.expected import Mismatch as Mismatch
    from tfinspect.compare.results import Change as Change
    from tfinspect.compare.results import ChangeList as ChangeList
    from tfinspect.compare.results import Conversion as Conversion
    from tfinspect.compare.results import Pair as Pair
    from tfinspect.data.score import Score as Score
    from tfinspect.expressions.tensor import Tensor as Tensor
    from tfinspect.expressions.tensor import concat as concat
    from tfinspect.expressions.tensor import stack as stack
    from tfinspect.extract.plan import Extracted as Extracted
    from tfinspect.feeds.slot import FeedText as FeedText
    from tfinspect.graph.ports import Port as Port
    from tfinspect.graph.ports import Ports as Ports
    from tfinspect.graph.weights import Weight as Weight
    from tfinspect.layers.layer import Layer as Layer
    from tfinspect.layers.layer import LayerList as LayerList
    from tfinspect.layers.sketch import Sketch as Sketch
    from tfinspect.model import Consumer as Consumer
    from tfinspect.model import Operation as Operation
    from tfinspect.model import OperationList as OperationList
    from tfinspect.model import Output as Output
    from tfinspect.run.evaluation import Value as Value
    from tfinspect.run.evaluation import ValueList as ValueList
    from tfinspect.run.profiling import Cost as Cost
    from tfinspect.run.profiling import CostList as CostList
    from tfinspect.run.profiling import Profile as Profile
    from tfinspect.run.tracing import Trace as Trace
    from tfinspect.run.tracing import TraceList as TraceList
    from tfinspect.tensors.dtypes import DType as DType
    from tfinspect.tensors.stats import Stats as Stats

_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
if not TYPE_CHECKING:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'tfinspect' has no attribute {name!r}")
        from tfinspect.base import viewable

        viewable.register(_html, _headline)
        return getattr(importlib.import_module(f"tfinspect.{_HOME_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def _html(record: object) -> str:
    from tfinspect.render.notebook.views import html_of

    return html_of(record)


def _headline(record: object) -> str:
    from tfinspect.render.notebook.headlines import repr_of

    return repr_of(record)

"""The public API: `load` gives a `Model`, each of whose methods is one command and returns records.

The command line, the REPL and the renderers use nothing else of the library. Start at `loading.Model`, which is put
together from one class for each subject. Names are imported on first use, so a command pays only for what it uses.
"""

import importlib

_HOMES = {
    "api.loading": "Model devices load",
    "api.options": "Selection",
    "api.records": "Controls Feed Function Info LayerRow Neighbour OutputShape ScopeSize Summary TypeCount",
    "api.caching": "cache_entries cache_folder cache_limit clear_cache",
    "cache": "CacheEntry",
    "check.findings": "LEVELS Finding",
    "compare.record": "Change ChangeList",
    "compare.conversion.record": "Conversion Fall Pair",
    "compare.expected": "Mismatch",
    "formats.changed_files": "models_of",
    "formats.onnx.client": "is_onnx",
    "engine.messages": "Device",
    "engine.process": "start_early",
    "errors": "Error LimitError MissingFeedsError ReadError RunError UnsafeLayerError UsageError",
    "expressions.methods": "METHODS",
    "expressions.tensor": "Tensor concat stack",
    "feeds.slot": "FeedText",
    "formats.tensorflow.attrs": "Constant FunctionRef",
    "graph.calls": "passed_to",
    "inference.seen": "was_seen",
    "layers.flow": "without_calls",
    "layers.layer": "Layer LayerList",
    "layers.sketch": "Arrow Box Sketch",
    "model": "Consumer Operation OperationList Output",
    "names.lookup": "ELLIPSIS",
    "extract.order": "Extracted",
    "notes": "Listener listening",
    "run.evaluation": "Value ValueList",
    "run.options": "FeedOptions RunOptions",
    "run.profiling": "Cost CostList Profile",
    "run.tracing": "Trace TraceList",
    "signatures.features": "Feature",
    "signatures.ports": "Port Ports",
    "tensors.dtypes": "DType",
    "tensors.stats": "Stats",
    "variables.weights": "Weight",
}

TYPE_CHECKING = False  # importing `typing` for this would slow the engine's start
if TYPE_CHECKING:
    from tfinspect.api.caching import cache_entries as cache_entries
    from tfinspect.api.caching import cache_folder as cache_folder
    from tfinspect.api.caching import cache_limit as cache_limit
    from tfinspect.api.caching import clear_cache as clear_cache
    from tfinspect.api.loading import Model as Model
    from tfinspect.api.loading import devices as devices
    from tfinspect.api.loading import load as load
    from tfinspect.api.options import Selection as Selection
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
    from tfinspect.cache import CacheEntry as CacheEntry
    from tfinspect.check.findings import LEVELS as LEVELS
    from tfinspect.check.findings import Finding as Finding
    from tfinspect.compare.conversion.record import Conversion as Conversion
    from tfinspect.compare.conversion.record import Fall as Fall
    from tfinspect.compare.conversion.record import Pair as Pair
    from tfinspect.compare.expected import Mismatch as Mismatch
    from tfinspect.compare.record import Change as Change
    from tfinspect.compare.record import ChangeList as ChangeList
    from tfinspect.engine.messages import Device as Device
    from tfinspect.engine.process import start_early as start_early
    from tfinspect.errors import Error as Error
    from tfinspect.errors import LimitError as LimitError
    from tfinspect.errors import MissingFeedsError as MissingFeedsError
    from tfinspect.errors import ReadError as ReadError
    from tfinspect.errors import RunError as RunError
    from tfinspect.errors import UnsafeLayerError as UnsafeLayerError
    from tfinspect.errors import UsageError as UsageError
    from tfinspect.expressions.methods import METHODS as METHODS
    from tfinspect.expressions.tensor import Tensor as Tensor
    from tfinspect.expressions.tensor import concat as concat
    from tfinspect.expressions.tensor import stack as stack
    from tfinspect.extract.order import Extracted as Extracted
    from tfinspect.feeds.slot import FeedText as FeedText
    from tfinspect.formats.changed_files import models_of as models_of
    from tfinspect.formats.onnx.client import is_onnx as is_onnx
    from tfinspect.formats.tensorflow.attrs import Constant as Constant
    from tfinspect.formats.tensorflow.attrs import FunctionRef as FunctionRef
    from tfinspect.graph.calls import passed_to as passed_to
    from tfinspect.inference.seen import was_seen as was_seen
    from tfinspect.layers.flow import without_calls as without_calls
    from tfinspect.layers.layer import Layer as Layer
    from tfinspect.layers.layer import LayerList as LayerList
    from tfinspect.layers.sketch import Arrow as Arrow
    from tfinspect.layers.sketch import Box as Box
    from tfinspect.layers.sketch import Sketch as Sketch
    from tfinspect.model import Consumer as Consumer
    from tfinspect.model import Operation as Operation
    from tfinspect.model import OperationList as OperationList
    from tfinspect.model import Output as Output
    from tfinspect.names.lookup import ELLIPSIS as ELLIPSIS
    from tfinspect.notes import Listener as Listener
    from tfinspect.notes import listening as listening
    from tfinspect.run.evaluation import Value as Value
    from tfinspect.run.evaluation import ValueList as ValueList
    from tfinspect.run.options import FeedOptions as FeedOptions
    from tfinspect.run.options import RunOptions as RunOptions
    from tfinspect.run.profiling import Cost as Cost
    from tfinspect.run.profiling import CostList as CostList
    from tfinspect.run.profiling import Profile as Profile
    from tfinspect.run.tracing import Trace as Trace
    from tfinspect.run.tracing import TraceList as TraceList
    from tfinspect.signatures.features import Feature as Feature
    from tfinspect.signatures.ports import Port as Port
    from tfinspect.signatures.ports import Ports as Ports
    from tfinspect.tensors.dtypes import DType as DType
    from tfinspect.tensors.stats import Stats as Stats
    from tfinspect.variables.weights import Weight as Weight
else:
    _HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'tfinspect.api' has no attribute {name!r}")
        return getattr(importlib.import_module(f"tfinspect.{_HOME_OF[name]}"), name)

"""TensorFlow's message classes, in a private pool: a program may import the real TensorFlow beside them.

`protos.GraphDef` is the class of `tensorflow.GraphDef`, and so on. Each is made on first use, so annotate with them
under `from __future__ import annotations`. To use another one, add it to the imports that the type checker reads.
"""

import functools
from typing import TYPE_CHECKING

from google.protobuf import descriptor_pool, message_factory

from tfinspect.backends.tensorflow.definitions import cache


@functools.cache
def pool() -> descriptor_pool.DescriptorPool:
    made = descriptor_pool.DescriptorPool()
    for descriptor in cache.extract().descriptors:
        made.AddSerializedFile(descriptor)
    return made


if TYPE_CHECKING:
    from tensorflow.core.framework.attr_value_pb2 import AttrValue as AttrValue
    from tensorflow.core.framework.attr_value_pb2 import NameAttrList as NameAttrList
    from tensorflow.core.framework.function_pb2 import FunctionDef as FunctionDef
    from tensorflow.core.framework.function_pb2 import FunctionDefLibrary as FunctionDefLibrary
    from tensorflow.core.framework.graph_pb2 import GraphDef as GraphDef
    from tensorflow.core.framework.kernel_def_pb2 import KernelList as KernelList
    from tensorflow.core.framework.node_def_pb2 import NodeDef as NodeDef
    from tensorflow.core.framework.op_def_pb2 import OpDef as OpDef
    from tensorflow.core.framework.op_def_pb2 import OpList as OpList
    from tensorflow.core.framework.step_stats_pb2 import NodeExecStats as NodeExecStats
    from tensorflow.core.framework.tensor_pb2 import TensorProto as TensorProto
    from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto as TensorShapeProto
    from tensorflow.core.framework.tensor_slice_pb2 import TensorSliceProto as TensorSliceProto
    from tensorflow.core.framework.types_pb2 import DataType as DataType
    from tensorflow.core.framework.variable_pb2 import VariableDef as VariableDef
    from tensorflow.core.protobuf.config_pb2 import ConfigProto as ConfigProto
    from tensorflow.core.protobuf.config_pb2 import OptimizerOptions as OptimizerOptions
    from tensorflow.core.protobuf.config_pb2 import RunMetadata as RunMetadata
    from tensorflow.core.protobuf.config_pb2 import RunOptions as RunOptions
    from tensorflow.core.protobuf.meta_graph_pb2 import AssetFileDef as AssetFileDef
    from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef as MetaGraphDef
    from tensorflow.core.protobuf.meta_graph_pb2 import TensorInfo as TensorInfo
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel as SavedModel
    from tensorflow.core.protobuf.struct_pb2 import StructuredValue as StructuredValue
    from tensorflow.core.protobuf.struct_pb2 import TypeSpecProto as TypeSpecProto
    from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto as BundleEntryProto
    from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleHeaderProto as BundleHeaderProto
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph as TrackableObjectGraph
    from tensorflow.core.util.saved_tensor_slice_pb2 import SavedTensorSlices as SavedTensorSlices
else:

    def __getattr__(name):
        if not name[0].isupper():
            raise AttributeError(name)
        made = globals()[name] = message_factory.GetMessageClass(pool().FindMessageTypeByName(f"tensorflow.{name}"))
        return made

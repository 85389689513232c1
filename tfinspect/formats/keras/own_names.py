"""The names of Keras's own classes and functions. They are read from its source as text, so nothing is imported."""

import functools
import importlib.util
import re
from collections.abc import Mapping
from pathlib import Path

_FAMILIES = "math nn linalg image signal strings bitwise random sparse ragged dtypes quantization __operators__"
_FUNCTIONS = """
    abs add add_n argmax argmin argsort batch_to_space bitcast boolean_mask broadcast_to cast clip_by_norm
    clip_by_value complex concat convert_to_tensor cumsum depth_to_space divide einsum ensure_shape equal exp
    expand_dims extract_image_patches eye fill floor floor_div gather gather_nd identity linspace matmul maximum
    meshgrid minimum multiply norm not_equal one_hot ones ones_like pad pow range rank realdiv reduce_all reduce_any
    reduce_max reduce_mean reduce_min reduce_prod reduce_sum repeat reshape reverse reverse_sequence roll round
    scatter_nd searchsorted sequence_mask shape sigmoid sign size slice sort space_to_batch space_to_batch_nd
    space_to_depth split sqrt square squeeze stack stop_gradient strided_slice subtract tanh tensor_scatter_nd_add
    tensor_scatter_nd_update tensordot tile transpose truediv unique unstack where zeros zeros_like
"""
_OP_TYPES = """
    Abs Add AddN AddV2 All Any ArgMax ArgMin AvgPool BatchMatMul BatchMatMulV2 BiasAdd BroadcastTo Cast Ceil ConcatV2
    Conv2D Cos Cumsum DepthToSpace Einsum Elu Equal Erf Exp ExpandDims Fill Floor FloorDiv FloorMod GatherNd GatherV2
    Greater GreaterEqual Identity LeakyRelu Less LessEqual Log Log1p LogSoftmax LogicalAnd LogicalNot LogicalOr MatMul
    Max MaxPool Maximum Mean Min Minimum MirrorPad Mul Neg NotEqual OneHot OnesLike Pack Pad PadV2 Pow Prod Range
    RandomStandardNormal RandomUniform RealDiv Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor ReverseV2 Round
    Rsqrt Select SelectV2 Selu Shape Sigmoid Sign Sin Slice Softmax Softplus SpaceToDepth Split SplitV Sqrt Square
    SquaredDifference Squeeze StopGradient StridedSlice Sub Sum Tanh Tile TopKV2 Transpose Unpack ZerosLike
"""
_OWNERS = ("RaggedTensor", "sparse.SparseTensor")
_MEMBERS = r"(from|to|with|row|value|nested|flat|merge|bounding|uniform)_\w+|values|indices|dense_shape|nrows"
_FUNCTION = re.compile(
    rf"(compat\.v[12]\.)?(({'|'.join(_FAMILIES.split())})(\.[a-z]\w*)+|{'|'.join(_FUNCTIONS.split())})"
)

_CLASS_MODULES = "layers models initializers regularizers constraints dtype_policies quantizers"
_API_FOLDERS = (("keras", "."), ("keras", "api"), ("tf_keras", "api/_v2/keras"))
_EXPORTED = re.compile(r"\bimport \(?\s*(?:\w+ as\s+)?(\w+)")
LOOKUPS = {"get", "serialize", "deserialize"}

# Those that files name, but that no public module lists, or only Keras 2's.
_UNLISTED_CLASSES = """
    SeedGenerator
    Functional FeatureSpace Policy PolicyV1 AddLoss AddMetric TFOpLambda SlicingOpLambda TensorFlowOpLayer ClassMethod
    InstanceMethod InstanceProperty ThresholdedReLU LocallyConnected1D LocallyConnected2D RandomHeight RandomWidth
    SyncBatchNormalization BatchNormalizationV1 BatchNormalizationV2 CuDNNLSTM CuDNNGRU RandomFourierFeatures
"""
_RANDOM = ("keras.random", "keras.src.random.seed_generator")
_UNLISTED_ACTIVATIONS = "softmax_v2 log_softmax_v2"
_MODELLING = re.compile(
    r"(tf_)?keras(\.src)?(\.(layers|models|engine|initializers|regularizers|constraints|dtype_policies|quantizers"
    r"|mixed_precision|activations|applications|ops|legacy\.layers)(\.\w+)*)?"
)

_TRAINING_MODULES = """
    losses metrics optimizers optimizers/schedules optimizers/legacy optimizers/experimental mixed_precision
"""
_UNLISTED_TRAINING = "LossScaleOptimizerV1 LossScaleOptimizerV3 SumOverBatchSizeMetricWrapper"
_TRAINING = re.compile(r"(tf_)?keras(\.src)?\.(losses|metrics|optimizers|mixed_precision)(\.\w+)*")


def is_class(name: str, module: object) -> bool:
    """Whether it is a layer, an operation or one of their parts. Files in the .h5 format name no module."""
    if module is None or (module, name) in (
        ("keras.utils", "FeatureSpace"),
        *((each, "SeedGenerator") for each in _RANDOM),
    ):
        return name in _classes()
    if not isinstance(module, str) or not _MODELLING.fullmatch(module):
        return False
    return name in _classes() or name in _defined_in(module)


def is_function(name: str, module: object) -> bool:
    """Whether it is an activation, or one of `keras.ops`."""
    if module in (None, "builtins"):
        return name in _activations()
    is_modelling = isinstance(module, str) and re.fullmatch(r"(tf_)?keras(\.src)?\.(activations|ops)(\.\w+)?", module)
    return bool(is_modelling) and (name in _activations() or name in _listed("ops"))


def is_for_training(name: str, module: object) -> bool:
    """Whether it is a loss, a metric, an optimiser or a schedule, as a class or a function."""
    if module in (None, "builtins"):
        return name.removeprefix("Custom>") in _training_names()  # Keras 2.11 registered its optimisers that way
    if not isinstance(module, str) or not _TRAINING.fullmatch(module):
        return False
    return name in _training_names() or name in _defined_in(module)


def is_activation(name: str) -> bool:
    return name in _activations() or name in _classes()


def package_folder(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


@functools.cache
def _classes() -> set[str]:
    listed = {name for module in _CLASS_MODULES.split() for name in _listed(module)}
    return {name for name in listed if name[0].isupper()} | set(_UNLISTED_CLASSES.split())


@functools.cache
def _training_names() -> set[str]:
    listed = {name for module in _TRAINING_MODULES.split() for name in _listed(module)}
    return {name for name in listed if not name.endswith("policy")} | set(_UNLISTED_TRAINING.split())


@functools.cache
def _activations() -> set[str]:
    return _listed("activations") | set(_UNLISTED_ACTIVATIONS.split())


@functools.cache
def _listed(module: str) -> set[str]:
    """The names in a public module of either Keras."""
    sources = (_text(package, f"{folder}/{module}/__init__.py") for package, folder in _API_FOLDERS)
    return {name for source in sources for name in _EXPORTED.findall(source)} - LOOKUPS


@functools.cache
def _defined_in(module: str) -> set[str]:
    """The classes of a private module, such as the operations in `keras.src.ops.numpy`."""
    path = "/".join(module.split(".")[1:]) + ".py"
    return set(re.findall(r"(?m)^class (\w+)\(", _text("keras", path) + _text("tf_keras", path)))


def _text(package: str, path: str) -> str:
    folder = package_folder(package)
    try:
        return (folder / path).read_text("utf-8") if folder else ""
    except OSError:
        return ""


def is_known_symbol(name: str) -> bool:
    """Whether `tf.NAME` is a function that only computes, or a class of tensors."""
    return name in _OWNERS or bool(_FUNCTION.fullmatch(name))


def unknown_call(kind: str, config: Mapping[str, object]) -> str | None:
    """What a layer of this class calls, unless that is known only to compute."""
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        function = str(config.get("function"))
        return None if _FUNCTION.fullmatch(function) else f"tf.{function}"
    if kind == "TensorFlowOpLayer":
        node = config.get("node_def")
        type = str(node.get("op")) if isinstance(node, dict) else "that it stores"
        return None if type in _OP_TYPES.split() else f"the op {type}"
    if kind in ("ClassMethod", "InstanceMethod", "InstanceProperty"):
        owner = config.get("cls_symbol", "RaggedTensor")
        members = [str(config[key]) for key in ("method_name", "attr_name") if key in config]
        is_known = owner in _OWNERS and all(re.fullmatch(_MEMBERS, m) for m in members)
        return None if is_known else f"the method {', '.join(members)}"
    return None

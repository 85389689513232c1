"""The layers into which Keras 2 turns calls of TensorFlow. Each names what it calls, and may call it while it loads."""

import re
from collections.abc import Mapping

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

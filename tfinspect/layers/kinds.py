"""What kind of layer some ops make. A graph does not say, so this goes by the ops' types."""

from collections import Counter
from collections.abc import Sequence

from tfinspect.graph.traits import HANDS_ON, PRODUCTS
from tfinspect.model import Operation

_OF_PRODUCT = {
    "Conv2D": "Conv2D",
    "Conv3D": "Conv3D",
    "Conv2DBackpropInput": "Conv2DTranspose",
    "Conv3DBackpropInputV2": "Conv3DTranspose",
    "DepthwiseConv2dNative": "DepthwiseConv2D",
    "stablehlo.convolution": "Conv",
}
_LAYOUT = {"Reshape", "ExpandDims", "Squeeze", "Cast", "Transpose", "StridedSlice"}


def kind_of(ops: Sequence[Operation], live: Sequence[Operation], weights: int) -> str:
    """`live` are those of `ops` that compute on the model's input, in order. `weights` is how many it reads."""
    types = Counter(op.role.removeprefix("Stateless") for op in ops)
    products = [op.role for op in live if op.role in PRODUCTS]
    has_rsqrt = types["Rsqrt"] or types["stablehlo.rsqrt"]
    normalises = (has_rsqrt and weights) or any("BatchNorm" in type for type in types)
    if types["While"] or types["LoopCond"]:
        return "Recurrent" if products else "Loop"
    if len(products) == 1:
        product = next(op.type for op in live if op.role in PRODUCTS)
        is_1d = products == ["Conv2D"] and types["ExpandDims"] and types["Squeeze"]
        return "Conv1D" if is_1d else _OF_PRODUCT.get(products[0], "Dense" if weights else product)
    if products == ["DepthwiseConv2dNative", "Conv2D"]:
        return "SeparableConv2D"
    if products:
        return "Attention" if types["Softmax"] == 1 and not normalises else "Block"
    if normalises and not types["Rsqrt"] and types["stablehlo.rsqrt"]:
        return "Normalization"
    if normalises:
        return "LayerNorm" if types["Mean"] and weights <= 2 else "BatchNorm"
    if weights and any("Gather" in type for type in types):
        return "Embedding"
    working = [op for op in live or ops[-1:] if op.type not in HANDS_ON]
    telling = list(dict.fromkeys(op.type for op in working if op.role not in _LAYOUT)) or [o.type for o in working[-1:]]
    return "+".join(telling or ["Identity"]) if len(telling) <= 2 else f"{len(working)} ops"

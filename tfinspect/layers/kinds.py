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
}
_LAYOUT = {"Reshape", "ExpandDims", "Squeeze", "Cast", "Transpose", "StridedSlice"}


def kind_of(ops: Sequence[Operation], live: Sequence[Operation], parameters: int) -> str:
    """`live` are those of `ops` that compute on the model's input, in the order of the data."""
    types = Counter(op.type.removeprefix("Stateless") for op in ops)
    products = [op.type for op in live if op.type in PRODUCTS]
    normalises = types["Rsqrt"] or any("BatchNorm" in type for type in types)
    if types["While"] or types["LoopCond"]:
        return "Recurrent" if products else "Loop"
    if len(products) == 1:
        is_1d = products == ["Conv2D"] and types["ExpandDims"] and types["Squeeze"]
        return "Conv1D" if is_1d else _OF_PRODUCT.get(products[0], "Dense" if parameters else products[0])
    if products == ["DepthwiseConv2dNative", "Conv2D"]:
        return "SeparableConv2D"
    if products:
        return "Attention" if types["Softmax"] == 1 and not normalises else "Block"
    if normalises:
        return "LayerNorm" if types["Mean"] else "BatchNorm"
    if parameters and any("Gather" in type for type in types):
        return "Embedding"
    working = [op.type for op in live if op.type not in HANDS_ON] or ["Identity"]
    telling = list(dict.fromkeys(type for type in working if type not in _LAYOUT)) or working[-1:]
    return "+".join(telling) if len(telling) <= 2 else f"{len(working)} ops"

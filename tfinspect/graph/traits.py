"""What op types do to the values that pass through them: the lists that several modules share.

The types are TensorFlow's. To cover the ops of other runtimes too, look up `op.role`.
"""

# Where values come from.
PLACEHOLDERS = frozenset(("Placeholder", "PlaceholderV2"))
CONSTANTS = frozenset(("Const", "HostConst", "stablehlo.constant"))
VARIABLES = frozenset(("Variable", "VariableV2", "VarHandleOp"))
RESTORES = frozenset(("Restore", "RestoreSlice", "RestoreV2"))
ASSIGNS = frozenset(("Assign", "AssignVariableOp"))
# TensorFlow calls these stateful, but they change nothing, and give the same value each time.
ONLY_READ = VARIABLES | {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "Assert", "_Arg"}

# TF1 control flow, which is also what freezing makes of TF2's loops and branches.
ENTERS = frozenset(("Enter", "RefEnter"))
EXITS = frozenset(("Exit", "RefExit"))
SWITCHES = frozenset(("Switch", "RefSwitch", "_SwitchN"))
MERGES = frozenset(("Merge", "RefMerge"))
BACK_EDGES = frozenset(("NextIteration", "RefNextIteration"))
STEERING = ENTERS | EXITS | SWITCHES | MERGES | BACK_EDGES | {"LoopCond", "ControlTrigger"}

# Matrix products, einsums and convolutions.
MODULE_PRODUCTS = frozenset(("stablehlo.dot_general", "stablehlo.convolution"))
PRODUCTS = MODULE_PRODUCTS | frozenset(
    (
        *("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum", "_FusedMatMul", "QuantizedMatMul"),
        *("Conv2D", "Conv3D", "DepthwiseConv2dNative", "_FusedConv2D", "QuantizedConv2D"),
        *("Conv2DBackpropInput", "Conv3DBackpropInputV2"),
    )
)

# Ops that unpack a quantized or sparse weight.
UNPACKING = frozenset(("Dequantize", "Densify"))

# Ops that compute nothing, from the narrowest list to the widest.
IDENTITIES = frozenset(("Identity", "IdentityN", "RefIdentity", "GuaranteeConst"))
SAME_VALUE = IDENTITIES | ENTERS | SWITCHES  # an output is always one known input
HANDS_ON = IDENTITIES | STEERING  # an output is one of the inputs
SAME_ELEMENTS = HANDS_ON | {  # an output's elements are among those of the inputs
    *("_Arg", "PlaceholderWithDefault", "EnsureShape", "Reshape", "Squeeze", "ExpandDims", "Tile", "BroadcastTo"),
    *("Pack", "Unpack", "StridedSlice", "GatherV2"),
    *("TensorListFromTensor", "TensorListGetItem", "TensorArrayScatterV3", "TensorArrayReadV3"),
}

"""Questions about how ops are connected, answered across function calls, loops and branches.

It takes the ops and outputs of `tfinspect.model`, gives other ops and outputs, and changes nothing.
Start at `walks` for neighbours and paths, and at `needs.Needs` for the ops that an output depends on.
Both build on `calls` (function bodies), `control_flow` (TF1 loops and branches) and `traits` (kinds of op).
"""

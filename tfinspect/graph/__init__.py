"""Questions about how ops are connected, answered across function calls, loops and branches.

It takes the ops and outputs of `tfinspect.model`, gives other ops and outputs, and changes nothing.
Start at `walks` for neighbours and paths, and at `needs.Needs` for the ops that an output depends on.
Both build on `calls` (function bodies), `control_flow` (TF1 loops and branches) and `traits` (kinds of op).

`stored.StoredModel` is the whole model that each backend provides, with its `ports`, `features` and `weights`.
`order` sorts ops, `coverage` lists every stored one, `effects` and `resources` deal with state, `iterations` with when
an op ran, and `modules` with StableHLO.
"""

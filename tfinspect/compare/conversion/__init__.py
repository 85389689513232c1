"""Matching the inner tensors of a model and its conversion, whose ops are fused, renamed and quantized.

Start at `matching.InnerMatcher`. `candidates` lists the conversion's tensors and finds possible matches by name, and
`matching` chooses among them by value. `noise` follows the signal-to-noise ratio through the matches, and `weights`
tells a conversion of other weights from a poor one.
"""

"""Matching the inner values of a model and its conversion, whose ops are fused, renamed and quantized.

Start at `matching.InnerMatcher`. `steps` lists the conversion's values, `candidates` follows the names that converters
leave on them, and the values themselves then decide. `noise` follows the signal-to-noise ratio through the matches.
"""

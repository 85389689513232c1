"""A model against its TFLite or ONNX conversion: both run on the same numbers, and their values are paired.

It takes an `Opened` and a `converted.Converted`, and gives a `record.Conversion`. Start at `comparing.compare`.
`ports` pairs the inputs and outputs, and `leads` the inner values: `candidates` follows the names that converters
leave, and `choosing` picks among those by value. `trust` drops the pairs that the values after them contradict.
"""

"""Writing TFLite and ONNX files. The makers' converters do the work, and this package gives them input and judges it.

Start at `conversion.convert`. `flattened` extracts what is to be converted, `converters` calls `worker` in a child
process, and `blockers` puts what a converter or a runtime rejects under the model's own names. `lite_cut` writes a
part of a TFLite file, which needs no converter. Both write through `drafts`.
"""

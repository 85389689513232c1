"""The message classes (`protos`) and op definitions (`registry`) of the installed TensorFlow. Start at those two.

A child process extracts both once, and `cache` keeps them, so that later runs do not load TensorFlow to read a file.
`tensor_protos` decodes tensors, `blobs` reads large ones on demand, and `providers` names the packages of custom ops.
"""

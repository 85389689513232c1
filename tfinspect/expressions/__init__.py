"""Expressions over a model's outputs: it takes text or method calls, and gives a `Tensor` backed by added ops.

Start at `parser.tensor_for` for text, and at `tensor.Tensor` for the methods, which `methods` lists by name.
"""

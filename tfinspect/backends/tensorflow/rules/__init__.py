"""TensorFlow's own rules of `check`. Start at `every_rule`, which applies them to a `subject.Subject`.

`unsafe_ops`, `invalid_ops`, `portability`, `loading`, `vocabularies` and `serving` hold the rules, and their docstrings
name them. `diagnosis` uses some of them to explain a failed run.
"""

"""TensorFlow's own rules of `check`. `every_rule` calls them, and each file's docstring names those that it has.

`diagnosis` asks some of them why a run failed.
"""

"""Checks an open model, and returns `Finding`s: what would stop it from loading or serving, or makes it unsafe.

Start at `checker.check`, which runs the general rules and then the backend's own. `non_finite` and `io_changed` hold
one rule each. `changed_files` finds the models for `check --changed`. `backends.findings.LEVELS` lists every rule.
"""

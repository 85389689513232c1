"""The runtimes, one package each. Nothing above this package asks which of them it has.

Start at `base.Backend`, which is all that a runtime provides, and `registry`, which lists them. `request` has what a
run is asked with, `options` the keywords of loading and running, and `findings` what a rule of `check` reports.
"""

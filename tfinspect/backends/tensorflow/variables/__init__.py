"""Where a model's variables and tables get their contents. No value is read here.

Start at `state.State`. `saver` finds the checkpoint keys that restore ops read.
"""

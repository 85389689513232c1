"""Finding unsafe ops: those that reach outside the model, to files, the network or the process.

Start at `hazards.effect`. `own_files` makes the exception for a model that reads its own checkpoint and assets.
"""

"""`check --runtime`: will the model run there? Each answer comes from the real converter and the real runtime.

Start at `asking.ask`. `subject` makes the files that the runtimes are given. `lite` asks the runtimes of TFLite files,
and `graphs` those of graphs. `micro_worker` and `opencv_worker` run in child processes. `other_python` asks another
environment, in which `probe` runs.
"""

"""Running a `Job` in TensorFlow sessions.

Start at `runner.Runner`. It checks a job with `refusals` and its files with `sources`, chooses a device with
`placement`, and runs it in a `session`, which calls the engine through a `handle`. `failures` and `owners` translate
TensorFlow's errors and timings back to the model's ops.
"""

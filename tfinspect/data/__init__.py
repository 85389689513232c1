"""Running a model over a data set.

Start at `stream.Stream`, which reads the samples of `sources` (with `tfrecords`) in threads and yields batches.
`runner.Runner` runs one model on those, whatever its own batch size. `truth` gives each sample's class or values.
`values`, `traces` and `score` are what `eval`, `trace` and `score` make of the results.
"""

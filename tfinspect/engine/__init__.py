"""TensorFlow's C API in a child process. Only `client` runs in the parent."""

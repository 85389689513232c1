"""What runs in the engine's process: it takes messages from a pipe and answers them. Start at `serve.main`."""

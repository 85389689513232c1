"""Model in, facts out. Only shape inference calls the engine, and nothing here runs the model."""

"""Holding a model to rules, to promises, to another model or to saved results."""

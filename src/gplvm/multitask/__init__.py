"""The model over tasks: its kernel, objective, fit and posterior."""

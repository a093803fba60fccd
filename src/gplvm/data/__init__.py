"""The user's table: checking it, reading it in blocks, and converting it to the engine's units."""

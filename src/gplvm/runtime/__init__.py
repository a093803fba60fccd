"""How the engine runs: compiling and its cache, padding, threads, devices, progress and memory."""

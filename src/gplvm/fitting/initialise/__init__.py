"""Starting points for the optimiser."""

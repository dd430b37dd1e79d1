"""Floor 4: what the path functions return."""

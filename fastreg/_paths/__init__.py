"""Floor 4: penalised paths."""

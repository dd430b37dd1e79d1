"""Floor 5: penalised paths."""

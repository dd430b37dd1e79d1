"""Floor 3: the caller's data, checked, as rows or as moments."""

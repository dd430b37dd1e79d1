"""Floor 2: figures. Matplotlib is optional, so these modules are imported on first use."""

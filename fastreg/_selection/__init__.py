"""Floor 6: choosing among the points of paths, by resampling."""

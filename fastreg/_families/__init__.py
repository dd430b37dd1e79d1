"""Floor 2: the families. Other rooms ask for a family's traits, and never compare its name."""

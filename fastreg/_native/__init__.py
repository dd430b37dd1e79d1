"""Floor 0: the compiled core. `core` calls `solver`, which calls `losses` and `columns`."""

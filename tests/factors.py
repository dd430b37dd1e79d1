"""A frame with factors, and its one-hot matrix made by pandas."""

import numpy as np
import pandas as pd

LEVELS = {"town": ("york", "bath", "nowhere", "ely"), "band": (3, 1, 2)}  # nobody lives nowhere


def policies(n=120, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.normal(40, 2, n),
            "town": pd.Categorical(random.choice(["york", "bath", "ely"], n), LEVELS["town"]),
            "diesel": random.random(n) < 0.3,
            "band": pd.Categorical(random.integers(1, 4, n), LEVELS["band"]),
        }
    )


def one_hot(frame):
    """Each factor's columns stay in its place."""
    parts = (pd.get_dummies(frame[[column]], prefix_sep="=") for column in frame)
    return pd.concat(parts, axis=1).astype(float)


def link(frame):
    towns = frame.town.map({"york": 0.5, "bath": -0.5, "ely": 0.0, "nowhere": 9.0}).astype(float)
    return (0.2 * (frame.age - 40) + towns + 0.6 * (frame.band == 2)).to_numpy()

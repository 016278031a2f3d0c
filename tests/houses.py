"""A small table with every kind of column, and its encoding written plainly in pandas."""

import numpy as np
import pandas as pd


def houses(rows=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "house_id": np.arange(rows) + 1000,
            "area": random.normal(100, 20, rows).round(1),
            "age": random.uniform(0, 50, rows).round(1),
            "town": random.choice(["Ely", "None", "York"], rows, p=[0.5, 0.3, 0.2]),
            "garden": random.choice(["no", "yes"], rows),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "noise": random.normal(size=rows).round(3),
            "country": "UK",
        }
    )
    frame["price"] = (
        2 * frame["area"]
        - frame["age"]
        + 30 * (frame["town"] == "York")
        + 15 * (frame["garden"] == "yes")
        + days(frame["sold"]) / 20
        + random.normal(0, 3, rows)
    ).round(2)
    frame.loc[::9, "age"] = np.nan
    frame.loc[5, "town"] = "Bath"  # Its fold's training rows never see this level.
    return frame


def days(dates):
    return (dates - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)


def encoded(frame, training):
    """The terms of `frame`, with only what `training` teaches."""
    shares = training["town"].value_counts(normalize=True).sort_index()
    known = frame["town"].isin(shares.index)
    return pd.DataFrame(
        {
            "area": frame["area"],
            "age": frame["age"].fillna(training["age"].mean()),
            "age (missing)": frame["age"].isna(),
            **{f"town={t}": np.where(known, frame["town"] == t, s) for t, s in shares.items()},
            "garden=yes": frame["garden"] == "yes",
            "sold": days(frame["sold"]),
            "noise": frame["noise"],
        }
    ).astype(float)

"""The bridge: a penalty on Σ|b|^q, for any q ≥ 0."""

from shrinkage.regression.bridge.path import bridge_path

__all__ = ["bridge_path"]

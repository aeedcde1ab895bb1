"""The fewest rows that overturn a coefficient: search with exact updates, then confirm by a real refit."""

from leverfit.diagnose.fragility.goal import LEVEL
from leverfit.diagnose.fragility.result import Fragility, Overturn, Path, fragility, overturn, place_of

__all__ = ["LEVEL", "Fragility", "Overturn", "Path", "fragility", "overturn", "place_of"]

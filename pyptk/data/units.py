"""The units of length that users can name."""

from typing import Literal

Units = Literal["m", "cm", "mm", "ft", "us-ft"]
METRES: dict[str, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}

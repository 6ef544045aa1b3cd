"""Kubernetes' quantities as numbers."""

import re
from fractions import Fraction

_FACTORS = {
    "": Fraction(1),
    "m": Fraction(1, 1000),
    **{unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}


def mebibytes(quantity: str) -> int:
    """Rounded down."""
    number, unit = re.findall(r"([0-9.]+)(.*)", quantity)[0]
    return Fraction(number) * _FACTORS[unit] // (1 << 20)

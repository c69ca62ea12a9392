"""How much a semantic matters, whatever the query.

    importance = weight * (floor + (1 - floor) * 2 ^ (-idle / half_life))

`idle` is the days since it was last said or used, and each repeat or use lengthens the half-life.
"""

import math
from typing import Any

from xmem.nodes import Kind

HALF_LIFE_DAYS = 90
# No rule tells a lasting trait from a one-off event, so no fact fades below half.
FLOORS: dict[Kind, float] = {
    "procedure": 1.0,
    "preference": 0.8,
    "fact": 0.5,
    "summary": 0.5,
    "state": 0.0,
}


def importance(
    kind: Kind, idle_days: float, *, repeats: int = 0, weight: float = 1.0, pinned: bool = False
) -> float:
    return weight * faded(1.0 if pinned else FLOORS[kind], max(idle_days, 0), repeats)


def faded(floor: Any, idle_days: Any, repeats: int = 0) -> Any:
    """The share that is left, for one semantic or for arrays."""
    half_life = HALF_LIFE_DAYS * (1 + math.log1p(repeats))
    return floor + (1 - floor) * 2 ** (-idle_days / half_life)

"""Which steps between versions upstream supports."""

import re


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def objection(title: str, running: str, wanted: str, most_minors: int = 1) -> str | None:
    """Why `running` cannot become `wanted`, and what to do."""
    old, new = numbers(running)[:3], numbers(wanted)[:3]
    if new < old:
        return f"{title} is at {running}, and cannot go back to {wanted}. Set {running} or later."
    if new[:2] > (old[0], old[1] + most_minors):
        return (
            f"{title} is at {running}, and {wanted} would skip a minor. "
            f"Go to {old[0]}.{old[1] + most_minors} first, and run `pulumi up`."
        )
    return None

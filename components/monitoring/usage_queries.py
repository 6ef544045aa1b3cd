"""Queries on who uses the GPUs, for the dashboard and for `gpucluster status`."""

TEAM_CARDS = "gpucluster_team_cards"
CARDS_BY_TEAM = f"sum by (team) ({TEAM_CARDS})"
_WORKED = "max by (node, gpu) (max_over_time(DCGM_FI_DEV_GPU_UTIL[1h]))"
_HELD = f"min_over_time(((sum by (node) ({TEAM_CARDS})) or 0 * max by (node) (gpucluster_node_info))[1h:1m])"
HELD_BUT_IDLE = f"({_HELD} - sum by (node) ({_WORKED} > bool 0)) > 0"
"""By node: the cards that pods held for the last hour, less the cards that did any work in it."""


def gpu_hours(period: str) -> str:
    """By team, from one sample for each minute."""
    return f"sum_over_time(({CARDS_BY_TEAM})[{period}:1m]) / 60"

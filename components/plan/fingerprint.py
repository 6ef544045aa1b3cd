"""A short name for a plan, by which a later preview is held to the one that was approved."""

import hashlib
import json
from dataclasses import asdict

from .model import Plan

# What the run does. Warnings are left out, as they name pods that come and go.
_APPROVED = ("stack", "lowered", "removed", "nodes", "add_ons", "objects", "capacity", "gpus_out_at_once")
NO_CHANGE = "none"


def fingerprint(plan: Plan) -> str:
    if not plan.changes:
        return NO_CHANGE
    parts = asdict(plan)
    text = json.dumps([parts[name] for name in _APPROVED], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]

import time
from types import SimpleNamespace

import pytest

from components.agent.health import detection, summary, trial
from components.agent.kubernetes.api import Endpoint

from .rig import Cluster, Rig, at_once


@pytest.fixture
def new_rig(tmp_path, monkeypatch):
    clock, cluster = SimpleNamespace(now=time.time()), Cluster()
    for name in ("time", "monotonic"):
        monkeypatch.setattr(time, name, lambda: clock.now)
    for module in (detection, trial):
        monkeypatch.setattr(module, "in_the_background", at_once)
    monkeypatch.setattr(Endpoint, "ask", lambda _, *request: cluster.ask(*request))
    monkeypatch.setattr(summary, "_LONGEST_SILENCE", float("inf"))  # A file's time is the real one.
    return lambda **options: Rig(tmp_path, clock, cluster, **options)


@pytest.fixture
def rig(new_rig):
    """A healthy node, whose job keeps a repair from beginning."""
    rig = new_rig()
    rig.api.run("job", "Job", gpus=1, restartPolicy="Never")
    rig.wait(3)
    assert rig.standing == ("Healthy", False) and not rig.faults
    return rig

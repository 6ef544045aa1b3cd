"""Whether the `pulumi up` that asked for a change still wants it.

Cancelling Pulumi does not stop a command that is running on a host. So the Pulumi program writes a heartbeat
into the cluster each second, and a node waits for a new beat before each disruptive step.
"""

import time

from ..core.errors import Abandoned
from ..core.host import Host
from ..core.session import keep_waiting
from .api import Answer, as_kubelet
from .pods import seconds_of
from .slots import SLOTS_PATH

ANNOTATION = "gpucluster.io/heartbeat"
"""An annotation on the ConfigMap of maintenance slots: the run's id, a space, and a count or `CANCELLED`."""
CANCELLED = "cancelled"
_LONGEST_SILENCE = 60
_LONGEST_GAP = 5
_SILENT = (
    f"the run has not been heard from for {_LONGEST_SILENCE} s. It has ended, or it cannot reach the API."
)


class Heartbeat:
    def __init__(self, host: Host, optional: bool) -> None:
        """`optional` is for control planes, because the program may reach the API only after their change."""
        self._host, self._optional, self._api = host, optional, as_kubelet(host)
        self._run: str | None = None
        self._beat, self._is_alive = "", False
        self._heard: float | None = None

    def check(self) -> None:
        """Call this in each round of a wait. Raises `Abandoned` once the run has ended."""
        self._listen()

    def confirm(self) -> None:
        """Before a step that disturbs the node: wait for a beat that is later than now."""
        self._listen()
        if self._optional and self._run is None:
            return
        if not self._host.wait_for(self._listen, _LONGEST_SILENCE):
            raise Abandoned(_SILENT)

    def goes_on(self) -> bool:
        """Whether the run has outlived this command's connection, and will send the command again."""
        try:
            self._has_beaten()
            return self._host.wait_for(self._has_beaten, _LONGEST_GAP)
        except Abandoned:
            return False

    def _listen(self) -> bool:
        keep_waiting(self._host)
        return self._has_beaten()

    def _has_beaten(self) -> bool:
        answer, now = self._api.ask("GET", SLOTS_PATH), time.monotonic()
        if answer.status != 200:
            self._heard = now  # The API is down, so the program cannot write a beat either.
            return False
        run, _, beat = answer.json()["metadata"].get("annotations", {}).get(ANNOTATION, "").partition(" ")
        # If this run could not reach the API at its start, the beat seen so far was the previous run's.
        was_leftover = self._optional and not self._is_alive and run != self._run
        if (self._run is None or was_leftover) and run and _is_recent(answer):
            self._run, self._beat, self._heard = run, beat, now
        if self._run not in (None, run):
            raise Abandoned("a newer run has started.")
        if self._run and beat == CANCELLED:
            raise Abandoned("the run was cancelled.")
        has_beaten = self._run is not None and beat != self._beat
        self._is_alive |= has_beaten
        if has_beaten or self._heard is None:
            self._beat, self._heard = beat, now
        if now - self._heard > _LONGEST_SILENCE and (self._run or not self._optional):
            raise Abandoned(_SILENT)
        return has_beaten


class NoRun(Heartbeat):
    """For a node that takes its turn by itself. Only a newer command on its host ends that."""

    def confirm(self) -> None:
        self.check()

    def _has_beaten(self) -> bool:
        return False


def _is_recent(answer: Answer) -> bool:
    """Whether the last beat is recent. The API server records when each writer last changed its fields."""
    for writer in answer.json()["metadata"].get("managedFields", []):
        if f"f:{ANNOTATION}" in writer["fieldsV1"].get("f:metadata", {}).get("f:annotations", {}):
            written = seconds_of(writer["time"])
            return (answer.time or time.time()) - written <= _LONGEST_SILENCE
    return True

"""How the agent stops."""

REBOOTING = 75
"""The exit status of a run that goes on after a reboot."""


class Refusal(Exception):
    """Something that a person must settle. The text says what was found and what to do."""


class CommandFailed(Refusal):
    """A program that the agent ran did not succeed."""


class Rebooting(Exception):
    """The host is going down. The same command goes on once it is back."""


class Abandoned(Refusal):
    """The run that asked for a change has ended. Nothing is wrong with the node."""

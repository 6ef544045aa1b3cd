"""The lab's one error type."""


class LabError(Exception):
    """The lab cannot go on. The text says why, and is shown without a traceback."""

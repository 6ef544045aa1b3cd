"""Turns bare servers into a GPU Kubernetes cluster."""

import warnings

__version__ = "0.2.0"

# asyncssh trips over these as it is imported, and they would stand in every error of a local command.
warnings.filterwarnings("ignore", message=r".* deprecated", module=r"asyncssh\.")

"""The cluster's identity, its roster, and the commands that make a host a node."""

import warnings

# asyncssh trips over these as it is imported, and they would stand in every error of a local command.
warnings.filterwarnings("ignore", message=r".* deprecated", module=r"asyncssh\.")

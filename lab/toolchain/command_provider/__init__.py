"""A stand-in for pulumi-command 1.2.1, for machines that cannot download the real provider.

It serves `remote.Command`, `remote.CopyToRemote` (one file or text) over real SSH, and `local.Command`
and `local.run`, with the real provider's diffs, outputs and error texts. It refuses the rest.
tests/e2e/test_command_provider.py holds both providers to the same behaviour.
"""

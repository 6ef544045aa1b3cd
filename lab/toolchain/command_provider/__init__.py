"""A stand-in for pulumi-command 1.2.1, for machines that cannot download the real provider.

It serves `remote.Command`, `remote.CopyToRemote` (one file or text) and `local.Command` over real SSH,
with the real provider's diffs, outputs and error texts. What it does not serve, it refuses.
tests/e2e/test_command_provider.py holds both providers to the same behaviour.
"""

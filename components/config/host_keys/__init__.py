"""Which key each host must show. Nothing here uses the network."""

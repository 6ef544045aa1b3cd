"""`make demo`: a small GPU cluster on this machine, made by the real `pulumi up`."""

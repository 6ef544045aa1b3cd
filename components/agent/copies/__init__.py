"""Encrypted copies of the scheduled snapshots, on a second host and in an S3 bucket."""

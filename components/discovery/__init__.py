"""Drafts of a stack file: from live hosts, or from gShare's `cluster-info`."""

"""`make bench`: each figure is a ratio of two things that took turns in one run."""

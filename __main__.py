"""A GPU Kubernetes cluster, as the selected file in stacks/ describes it."""

import gc

# Nearly all that the program makes lives to its end, so Python's default looks for garbage far too often.
gc.set_threshold(100_000)

from components import program  # noqa: E402

program.run()

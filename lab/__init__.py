"""Local test hosts, the toolchain that drives them, and the simulated parts that they run."""

"""nlbench looks for plugins in each module of this package."""

NLBENCH_API = 1

"""The benchmark: systems under test, metrics, statistics, runner and report."""

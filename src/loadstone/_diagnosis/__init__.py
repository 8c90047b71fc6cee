"""Rules that turn a loader's faults into causes. They print nothing."""

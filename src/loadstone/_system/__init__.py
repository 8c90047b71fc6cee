"""Child processes, files and shells."""

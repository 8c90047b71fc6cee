"""A model of the Windows loader."""

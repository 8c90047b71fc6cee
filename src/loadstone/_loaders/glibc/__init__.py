"""A model of glibc's dynamic loader."""

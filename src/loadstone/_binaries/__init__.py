"""Readers that turn a native file's bytes into what a loader needs to know."""

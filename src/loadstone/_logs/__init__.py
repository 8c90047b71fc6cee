"""Logs, as people bring them, to typed symptoms. It knows the tools' words, and leaves the reasoning to the rules."""

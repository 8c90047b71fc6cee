"""An interpreter and its machine."""

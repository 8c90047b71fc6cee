"""Code that runs inside the examined interpreter: the standard library alone, in Python 3.8's syntax."""

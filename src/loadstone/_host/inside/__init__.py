"""Code that runs inside the examined interpreter: the standard library alone, in Python 3.8's syntax."""

import os

STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")

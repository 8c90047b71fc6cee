"""`python -m loadstone`, which examines the interpreter that runs it."""

import os
import sys

if __name__ == "__main__":
    # -m puts the working directory first on sys.path, where a file such as json.py would be run in place of ours.
    if os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], os.curdir):
        del sys.path[0]
    from loadstone._cli.main import main

    sys.exit(main(python=sys.executable))

"""`python -m hackrun` is the `hackrun` command."""

import sys

from hackrun.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

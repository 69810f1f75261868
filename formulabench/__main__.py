"""`python -m formulabench`."""

import sys

from formulabench.cli import main

if __name__ == "__main__":
    sys.exit(main())

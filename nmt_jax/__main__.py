"""`python -m nmt_jax` is the `nmt-jax` command."""

import sys

from nmt_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())

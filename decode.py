"""The same as `nmt-jax decode`."""

import sys

from nmt_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["decode", *sys.argv[1:]]))

"""The same as `nmt-jax train`."""

import sys

from nmt_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

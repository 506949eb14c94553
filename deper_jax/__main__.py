import sys

from deper_jax.cli.main import main

sys.exit(main())

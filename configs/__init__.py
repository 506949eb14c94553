"""One ml-collections file per experiment, installed as `deper_jax.configs`."""

"""The OpenVINO side, which runs in an environment of its own, since it needs `transformers` 4."""

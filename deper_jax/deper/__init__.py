"""The first paper, DEPER: its experiment, stages, baselines and Personalizer."""

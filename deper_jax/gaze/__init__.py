"""The second paper, on gazing patterns: its experiment, stages and Captioner."""

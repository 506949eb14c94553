"""The stages of the gazing-pattern paper: pointer network, cross-entropy and SCST."""

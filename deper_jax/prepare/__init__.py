"""Other people's formats and annotation models, turned into studies."""

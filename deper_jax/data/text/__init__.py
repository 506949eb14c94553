"""Words: tokens, nouns and synonyms."""

"""The frozen image encoders that give DEPER its patch tokens."""

"""The page of `deper alt --review`, on which proposed alt texts are accepted, edited or skipped."""

"""The page of `deper serve`, and the routes behind it."""

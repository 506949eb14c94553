"""A study folder that grows while people take part, as `deper serve` keeps it."""

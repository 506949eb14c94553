"""Where `deper describe` writes, and how it finds there what is already done."""

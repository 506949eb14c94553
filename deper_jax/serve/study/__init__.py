"""The user study of DEPER's supplement, section 2.3, which `deper serve` puts on a page."""

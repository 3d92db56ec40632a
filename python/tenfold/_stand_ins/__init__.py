"""The packages that `stand_in` puts first on the path, with the metadata by which programs look for them."""

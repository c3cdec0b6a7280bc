"""Each site's volumes, and the disk that holds them where it must be small, slow or lose its power."""

"""Tasks files, under the names that world-model-optimizer gave them."""

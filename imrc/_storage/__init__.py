"""Model files: their bytes (`container`), their keys (`schema`), and those of earlier formats."""

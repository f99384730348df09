"""Any file to one grey image and its facts."""

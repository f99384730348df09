"""The model folder, export, and the one inference path."""

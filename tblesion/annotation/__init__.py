"""The annotator's commands."""

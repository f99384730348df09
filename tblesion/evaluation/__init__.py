"""The commands that judge a model or a reader."""

"""Options and messages, no logic."""

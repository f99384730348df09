"""The table of films, its splits and checks, and the cache of prepared crops."""

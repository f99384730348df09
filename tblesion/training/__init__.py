"""What every model that MMEngine's Runner trains has in common."""

from tblesion.training import compat  # noqa: F401

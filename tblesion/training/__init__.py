"""What every model that MMEngine's Runner trains has in common."""

"""What we add to MMDetection, and mining."""

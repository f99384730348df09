"""Boxes, classes and the label formats."""

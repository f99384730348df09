"""Test a model, with the flags of MMDetection's tools/test.py."""

from tblesion.cli.tools import test

if __name__ == "__main__":
    test()

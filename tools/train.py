"""Train a model, with the flags of MMDetection's tools/train.py."""

from tblesion.cli.tools import train

if __name__ == "__main__":
    train()

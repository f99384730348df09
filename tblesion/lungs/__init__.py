"""The U-Net, mask clean-up, and the crop with its inverse."""

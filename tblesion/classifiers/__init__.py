"""Film classifiers with class activation maps (CAM), and their ensemble."""

"""Train and evaluate tuberculosis lesion detectors for chest X-rays."""

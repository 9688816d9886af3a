"""What is predicted: its calibration, the rival guesses of it, and its metrics."""

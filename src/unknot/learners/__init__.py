"""What labelled rows teach: classifiers, their cross-fitting, and the `Reference`."""

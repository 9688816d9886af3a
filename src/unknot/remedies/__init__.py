"""Ways to adapt a model, one to a file. Each proposes a model or declines, and none chooses."""

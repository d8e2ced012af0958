"""Ways to fit a network: gradient descent, ridge regression and IIS."""

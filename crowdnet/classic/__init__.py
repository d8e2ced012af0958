"""Hand-crafted features and the methods that learn from them."""

"""Pull requests: review them, post to them, learn from them."""

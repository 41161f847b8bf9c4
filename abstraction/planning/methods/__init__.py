"""The numerical methods. They propose values; only a full Bellman sweep certifies them."""

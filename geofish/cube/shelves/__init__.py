"""Where stores are kept, and how each place swaps an old store for a new one."""

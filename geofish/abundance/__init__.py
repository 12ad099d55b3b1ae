"""A yearly index of abundance from catch rates."""

"""Files as their producers wrote them, turned into tidy fields."""

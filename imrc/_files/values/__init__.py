"""What the cells of one column say: numbers, dates or names."""

"""`IMRC`: tracked moments, the minimax problem over them, and the published and robust variants."""

"""The immutable state, and what both methods do with arriving rows."""

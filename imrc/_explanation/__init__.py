"""Why a row got its scores, and which columns a rule rests on, in the user's own columns."""

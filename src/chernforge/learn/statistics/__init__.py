"""The statistical design method of Mertz and Valenti, for any label."""

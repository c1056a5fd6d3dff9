"""Statistics, prototypes and form-factor learning."""

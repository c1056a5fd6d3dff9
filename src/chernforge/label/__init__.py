"""The one labeller, called by commands, studies and learners."""

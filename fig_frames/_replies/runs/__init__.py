"""The division of one call's replies into runs, such as those of different models or prompts."""

"""Data for the tests of ``from_sequences``."""

# The columns of a valid frame with one student and two steps, as comma-separated strings.
SINGLE_SEQUENCE = {"uid": [1], "questions": ["7,8"], "responses": ["1,0"]}


def join_values(values):
    """Format ``values`` as one comma-separated string."""
    return ",".join(map(str, values))

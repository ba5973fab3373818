"""Location of the answer in a reply: after the reasoning, at a marker or pattern, and in JSON.

A location is represented as a suffix size: the number of UTF-8 bytes from there to the end of the
reply. Bytes are used because a character may be split across tokens. Counting from the end avoids
reading the reasoning.
"""

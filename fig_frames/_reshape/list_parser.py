"""Parsing of a column of lists, or of comma-separated strings, into a ragged array.

Only NumPy and Arrow are used, because Polars' thread pool hangs in a forked worker.
"""

import contextlib
import re
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar.conversion import to_vector
from fig_frames._columnar.vectors import Vector, is_string, to_arrow
from fig_frames._contracts.constraints import WHITESPACE
from fig_frames._utils.parallel import map_threads
from fig_frames._utils.typing import Array

_COMMA_BYTE = ord(",")
_SPACE_BYTE = ord(" ")
_MINUS_BYTE = ord("-")
_ZERO_BYTE = ord("0")
_CLOSING_BRACKETS = {"[": "]", "(": ")"}
_NUMPY_SCALAR_PATTERN = re.compile(r"""np\.(?:\w+\(('[^']*'|"[^"]*"|[^()]*)\)|(True|False)_)""")
_MAX_DIGITS = 18  # Every integer of this many digits fits in int64.
_BLOCK_BYTES = 1 << 18
_MIN_BLOCKS_FOR_THREADS = 4
_STRING_TYPE = pa.large_string()
_EMPTY_STRING = pa.scalar("", _STRING_TYPE)
_SEPARATOR = pa.scalar(",", _STRING_TYPE)


class RaggedArray(NamedTuple):
    """A column whose rows are sequences of different lengths."""

    values: Vector
    """The elements of all rows, concatenated. Shape (lengths.sum(),)."""
    lengths: Array
    """The element count of each row, without trailing empty elements. Shape (row_count,)."""
    trailing_counts: Array | int = 0
    """The number of empty elements that each row's trailing commas can denote.

    They count as elements only if another column has elements at those indices.
    """

    def can_pad_to(self, target_lengths: Array) -> Array:
        """Return a mask of the rows whose trailing commas, if any, allow their target length."""
        max_lengths = self.lengths + self.trailing_counts
        return np.asarray((self.lengths <= target_lengths) & (target_lengths <= max_lengths))

    def pad_to(self, target_lengths: Array) -> Vector:
        """Return ``values``, with each row padded with nulls to its target length."""
        padded_size = target_lengths.sum()
        if len(self.values) == padded_size:
            return self.values
        target_offsets = target_lengths.cumsum() - target_lengths
        source_offsets = self.lengths.cumsum() - self.lengths
        indices_in_row = np.arange(padded_size) - target_offsets.repeat(target_lengths)
        source_indices = source_offsets.repeat(target_lengths) + indices_in_row
        null_mask = indices_in_row >= self.lengths.repeat(target_lengths)
        return to_arrow(self.values).take(pa.array(source_indices, mask=null_mask))


def is_list_vector(vector: Vector) -> bool:
    return not isinstance(vector, np.ndarray) and hasattr(vector.type, "value_field")


def normalize_vector(vector: Vector) -> Vector:
    """Remove dictionary encoding and chunking, and cast strings to ``large_string``."""
    if isinstance(vector, np.ndarray):
        return vector
    if pa.types.is_dictionary(vector.type):
        encoded: Any = to_arrow(vector)
        return to_arrow(normalize_vector(encoded.dictionary)).take(encoded.indices)
    return to_arrow(vector.cast(_STRING_TYPE) if is_string(vector) else vector)


def parse_sequences(sequences: Vector, *, allow_floats: bool = False) -> RaggedArray:
    """Split each row of ``sequences``, an output of ``normalize_vector``, into its elements.

    The tokens of comma-separated strings become integers if that is lossless. Otherwise they
    become floats if ``allow_floats`` is true and all are numeric, or else remain strings.
    """
    if is_list_vector(sequences):
        lengths = np.asarray(pc.list_value_length(sequences).fill_null(0), np.int64)
        return RaggedArray(to_vector(normalize_vector(pc.list_flatten(sequences))), lengths)
    if is_string(sequences):
        return _parse_strings(sequences, allow_floats)
    # A CSV reader infers a numeric dtype if no sequence has more than one element.
    scalars = to_arrow(sequences)
    valid_mask = pc.invert(pc.is_null(scalars, nan_is_null=True))
    return RaggedArray(to_vector(scalars.filter(valid_mask)), np.asarray(valid_mask, np.int64))


def _parse_strings(strings: Any, allow_floats: bool) -> RaggedArray:
    """Parse comma-separated ``strings`` in blocks of about ``_BLOCK_BYTES`` bytes."""
    offsets = _get_offsets(strings)
    block_offsets = np.arange(offsets[0] + _BLOCK_BYTES, offsets[-1], _BLOCK_BYTES)
    row_boundaries = sorted({0, *offsets.searchsorted(block_offsets).tolist(), len(strings)})
    blocks = [strings[start:stop] for start, stop in pairwise(row_boundaries)] or [strings]

    def parse_block(block: Any) -> RaggedArray:
        return _parse_string_block(block, allow_floats)

    if len(blocks) < _MIN_BLOCKS_FOR_THREADS:
        parsed_blocks = list(map(parse_block, blocks))
    else:
        parsed_blocks = map_threads(parse_block, blocks)
    if len(parsed_blocks) == 1:
        return parsed_blocks[0]

    block_values, block_lengths, block_trailing_counts = zip(*parsed_blocks, strict=True)
    if all(isinstance(vector, np.ndarray) for vector in block_values):
        values = np.concatenate(block_values)
    else:
        values = pa.concat_arrays([to_arrow(vector).cast(_STRING_TYPE) for vector in block_values])
    return RaggedArray(values, np.concatenate(block_lengths), np.concatenate(block_trailing_counts))


def _get_offsets(strings: Any) -> Array:
    """Return a view of the byte offsets of a ``large_string`` array. Shape (row_count + 1,)."""
    return np.frombuffer(strings.buffers()[1], np.int64, len(strings) + 1, 8 * strings.offset)


def _get_bytes(strings: Any) -> Array:
    """Return a view of the bytes of a ``large_string`` array.

    Its first offset must be 0, as it is in the output of an Arrow kernel.
    """
    return np.frombuffer(strings.buffers()[2], np.uint8, _get_offsets(strings)[-1])


def _strip_brackets(string: str) -> str:
    """Remove the enclosing brackets of a list's or tuple's repr, and unwrap its NumPy scalars.

    The outer brackets of "(a) Sums,Area (b)" are not a pair, so they belong to the elements.
    """
    closing_bracket = _CLOSING_BRACKETS.get(string[:1])
    if closing_bracket is None or not string.endswith(closing_bracket):
        return string
    content = string[1:-1]
    if closing_bracket in content:
        brackets = re.findall(f"[{re.escape(string[0] + closing_bracket)}]", content)
        depths = accumulate(-1 if bracket == closing_bracket else 1 for bracket in brackets)
        if min(depths) < 0:
            return string
    if "np." in content:  # NumPy 2 prints a list's scalars as "np.int64(7)".
        content = _NUMPY_SCALAR_PATTERN.sub(r"\1\2", content)
    return content.strip(WHITESPACE)


def _parse_string_block(strings: Any, allow_floats: bool) -> RaggedArray:
    if strings.null_count:
        strings = strings.fill_null(_EMPTY_STRING)
    strings = pc.utf8_trim(strings, WHITESPACE)
    buffer = _get_bytes(strings)
    if not len(buffer):
        return RaggedArray(np.zeros(0, np.int8), *np.zeros((2, len(strings)), np.int64))
    first_bytes = buffer.take(_get_offsets(strings)[:-1], mode="clip")
    if ((first_bytes == ord("[")) | (first_bytes == ord("("))).any():
        strings = pa.array(list(map(_strip_brackets, strings.to_pylist())), _STRING_TYPE)

    trimmed = pc.ascii_rtrim(strings, ",")
    trimmed_sizes = np.diff(_get_offsets(trimmed))
    trailing_counts = np.diff(_get_offsets(strings)) - trimmed_sizes
    nonempty_mask = trimmed_sizes > 0
    if not nonempty_mask.all():
        # A string of only commas has one more empty element than commas.
        trailing_counts += ~nonempty_mask & (trailing_counts > 0)
        trimmed = trimmed.filter(nonempty_mask)

    # Append a comma to each string, so that every token ends in one.
    terminated = pc.binary_join_element_wise(trimmed, _EMPTY_STRING, _SEPARATOR)
    lengths = np.zeros(len(strings), np.int64)
    values, token_offsets = _parse_tokens(
        _get_bytes(terminated), _get_offsets(terminated), allow_floats
    )
    lengths[nonempty_mask] = np.diff(token_offsets)
    return RaggedArray(values, lengths, trailing_counts)


def _parse_tokens(buffer: Array, byte_offsets: Array, allow_floats: bool) -> tuple[Vector, Array]:
    """Parse the comma-terminated tokens in the bytes ``buffer``.

    Return their values, and the number of tokens before each of ``byte_offsets``.
    """
    comma_mask = buffer == _COMMA_BYTE
    # The subtraction wraps around, so every byte that is not a digit gives 10 or more.
    digits = buffer - np.uint8(_ZERO_BYTE)
    token_count = np.count_nonzero(comma_mask)
    if len(buffer) == 2 * token_count:
        # Fast path for single-digit tokens, such as binary outcomes.
        single_digits = digits[::2].copy()
        if single_digits.max(initial=0) < 10:
            return single_digits.view(np.int8), byte_offsets // 2

    token_ends = np.flatnonzero(comma_mask)
    token_starts = np.empty_like(token_ends)
    token_starts[0] = 0
    token_starts[1:] = token_ends[:-1] + 1
    nondigit_count = len(buffer) - token_count - np.count_nonzero(digits < 10)
    if nondigit_count:
        leading_space_mask = buffer.take(token_starts) == _SPACE_BYTE
        if leading_space_mask.any():
            token_starts += leading_space_mask
            nondigit_count -= np.count_nonzero(leading_space_mask)

    values: Vector | None = _parse_integers(
        buffer, digits, token_starts, token_ends, int(nondigit_count)
    )
    if values is None:
        values = _parse_floats_or_strings(buffer, token_starts, token_ends, allow_floats)
    return values, token_ends.searchsorted(byte_offsets)


def _parse_integers(
    buffer: Array, digits: Array, token_starts: Array, token_ends: Array, nondigit_count: int
) -> Array | None:
    """Parse the tokens as integers, or return None unless each is the repr of an ``int``.

    ``digits`` is ``buffer`` minus ``ord("0")``. ``nondigit_count`` is the number of bytes in the
    tokens that are not digits. This is three times as fast as an Arrow cast.
    """
    if nondigit_count:
        negative_mask = buffer.take(token_starts) == _MINUS_BYTE
        if np.count_nonzero(negative_mask) != nondigit_count:
            return None
        token_starts = token_starts + negative_mask
    widths = token_ends - token_starts
    if widths.min() < 1:
        return None
    max_width = int(widths.max())
    if max_width > _MAX_DIGITS:
        return None
    widths = widths.astype(np.uint8)

    # Only "0" may start with a zero: "007" and "-0" would not round-trip.
    zero_allowed_mask = widths == 1
    if nondigit_count:
        zero_allowed_mask &= ~negative_mask
    if ((digits.take(token_starts) == 0) & ~zero_allowed_mask).any():
        return None

    # Horner's method on right-aligned tokens. A digit before a token's start is multiplied by 0.
    values = np.zeros(len(token_ends), np.min_scalar_type(-(10**max_width)))
    padded_digits = np.concatenate([np.zeros(max_width, np.uint8), digits])
    for digit_index in range(max_width):
        in_token_mask = widths >= max_width - digit_index
        values *= 10
        values += (padded_digits[digit_index:].take(token_ends) * in_token_mask).view(np.int8)
    if nondigit_count:
        signs = 1 - 2 * negative_mask.view(np.int8)
        return np.asarray(values * signs)
    return values


def _parse_floats_or_strings(
    buffer: Array, token_starts: Array, token_ends: Array, allow_floats: bool
) -> Vector:
    """Return the tokens as floats if ``allow_floats`` and all are numeric, or else as strings."""
    # View the buffer, without a copy, as an array in which tokens alternate with separators.
    # The validity bitmap 0b01010101 makes the separators null, so that the cast skips them.
    offsets = np.empty(2 * len(token_ends), np.int64)
    offsets[::2] = token_starts
    offsets[1::2] = token_ends
    validity_bitmap = b"\x55" * (len(token_ends) // 4 + 1)
    arrow_buffers = [pa.py_buffer(validity_bitmap), pa.py_buffer(offsets), pa.py_buffer(buffer)]
    interleaved = pa.Array.from_buffers(_STRING_TYPE, len(offsets) - 1, arrow_buffers)
    if allow_floats:
        with contextlib.suppress(pa.ArrowInvalid):
            float_buffer = interleaved.cast(pa.float64()).buffers()[1]
            return np.frombuffer(float_buffer, float, len(interleaved))[::2]
    return to_arrow(interleaved.take(np.arange(0, len(interleaved), 2)))

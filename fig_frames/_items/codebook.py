"""The items of a results frame in report order, and the label encoding of each item."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fig_frames._columnar import vectors
from fig_frames._columnar.join_indexer import get_key_indexer
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._engine import AggregateTable, LookupJoin
from fig_frames._items.label_sets import FILTER_HINT, group_labels, validate_shared_labels
from fig_frames._labels.instrument import MAX_LABELS, Instrument
from fig_frames._labels.item_names import validate_distinct_items
from fig_frames._labels.label_encoder import LabelEncoder
from fig_frames._labels.tokens import format_label, normalize_label
from fig_frames._sources.base import FrameSource
from fig_frames._utils.expressions import reduce_or
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_MAX_INT8 = 127


def drop_null_keys(keys: Sequence[KeyColumn]) -> list[KeyColumn]:
    """Drop the rows in which any key is null."""
    (valid_rows,) = (~reduce_or([key.is_null() for key in keys])).nonzero()
    if len(valid_rows) == keys[0].size:
        return list(keys)
    return [key.take(valid_rows) for key in keys]


def to_python_values(key: KeyColumn) -> list[Any]:
    """Convert ``key`` to Python values. Low-precision floats keep their shortest decimal form."""
    return vectors.to_list(key.values)


def _get_first_indices(values: Sequence[Any]) -> dict[Any, int]:
    """Map each distinct value to the index of its first occurrence."""
    return {value: index for index, value in reversed(list(enumerate(values)))}


def _get_declared_items(instrument: Instrument | dict[str, Instrument] | None) -> list[str]:
    if isinstance(instrument, Instrument):
        return list(instrument.items or ())
    return list(instrument or ())


def sort_items_by_declaration(
    source: FrameSource, items: KeyColumn, instrument: Instrument | dict[str, Instrument] | None
) -> KeyColumn:
    """Return the distinct items in report order.

    The items that ``instrument`` declares come first, then those of an ordered categorical dtype,
    and then the others in order of first occurrence.
    """
    declared_names = _get_declared_items(instrument)
    declared_names.extend(map(format_label, source.get_categories(items.name, ordered=True) or ()))
    rank_by_name = {name: rank for rank, name in enumerate(dict.fromkeys(declared_names))}
    first_indices = _get_first_indices(to_python_values(items))

    def get_sort_key(item: Any) -> tuple[int, int]:
        return rank_by_name.get(format_label(item), len(rank_by_name)), first_indices[item]

    sorted_items = sorted(first_indices, key=get_sort_key)
    return items.take(np.array([first_indices[item] for item in sorted_items]))


class Codebook:
    """Maps items to indices, and the labels of each item to codes.

    ``item_label_keys`` contains the distinct (item, label) pairs of the frame, as two key columns.
    """

    def __init__(
        self,
        source: FrameSource,
        columns: Mapping[str, ColumnSpec],
        instrument: Instrument | dict[str, Instrument] | None,
        item_label_keys: Sequence[KeyColumn],
    ) -> None:
        item_key, label_key = item_label_keys
        items = to_python_values(item_key)
        labels = to_python_values(label_key)
        self._source = source
        self._columns = columns
        self._label_key = label_key
        self._observed_labels = list(dict.fromkeys(labels))
        self._has_instrument_mapping = isinstance(instrument, dict)
        self.items = sort_items_by_declaration(source, item_key, instrument)
        """The distinct items in report order. Every item index refers to this order."""
        self.item_names = list(map(format_label, to_python_values(self.items)))
        self.encoders = self._build_encoders(instrument)
        """The label encoder of each item."""
        self.max_label_count = max(map(len, self.encoders))

        self.labels_by_item = group_labels(items, labels)
        validate_distinct_items(
            self.item_names, _get_declared_items(instrument), columns["item"].name, source.library
        )
        self.label_lookup = self._build_label_lookup(
            source, columns["label"], item_label_keys, LabelEncoder.encode_label
        )
        if not self._has_instrument_mapping:
            hint = "Pass a mapping from each item to its ff.Instrument as `instrument`."
            validate_shared_labels(source, columns["label"], self.labels_by_item, "items", hint)

    def _build_encoders(
        self, instrument: Instrument | dict[str, Instrument] | None
    ) -> list[LabelEncoder]:
        """Build the encoder of each item. Items with the same instrument share one encoder."""
        if instrument is None:
            return [self._infer_encoder()] * len(self.item_names)
        if not isinstance(instrument, dict):
            return [LabelEncoder(instrument.labels, True, instrument)] * len(self.item_names)

        unknown_items = [name for name in self.item_names if name not in instrument]
        if unknown_items:
            problem = (
                f"has {format_count(len(unknown_items), 'item')} without an instrument: "
                f"{format_values(unknown_items)}. Add them to the `instrument` mapping."
            )
            column_name = self._columns["item"].name
            raise self._source.build_column_error(column_name, problem, "known_item", unknown_items)
        encoder_by_instrument = {
            item_instrument: LabelEncoder(item_instrument.labels, True, item_instrument)
            for item_instrument in set(instrument.values())
        }
        return [encoder_by_instrument[instrument[name]] for name in self.item_names]

    def _infer_encoder(self) -> LabelEncoder:
        """Infer an encoder from the label column's ordered categories, or else from its values."""
        column_name = self._columns["label"].name
        categories = self._source.get_categories(column_name, ordered=True)
        encoder = LabelEncoder(categories or self._observed_labels, categories is not None)
        if not self._source.has_row_order:
            encoder.display_order = encoder.get_declared_order()
        if not 2 <= len(encoder) <= MAX_LABELS:
            if len(encoder) < 2:
                hint = f"{FILTER_HINT} Otherwise declare all labels with ff.Instrument(labels=...)."
            else:
                hint = "Check that `label` names the correct column."
            problem = (
                f"must have 2 to {MAX_LABELS} distinct labels; got {len(encoder):,}: "
                f"{format_values(encoder.labels)}. {hint}"
            )
            raise self._source.build_column_error(
                column_name, problem, "label_count", encoder.labels
            )
        return encoder

    def get_item_indices(self, items: KeyColumn) -> Array:
        """Return the index of each item in ``self.items``, or the item count if it is unknown."""
        return get_key_indexer([self.items], [items])

    def build_lookup_join(
        self,
        input_alias: str,
        distinct_keys: Sequence[KeyColumn],
        output_alias: str,
        encode: Callable[[LabelEncoder, Any], int | None],
    ) -> LookupJoin:
        """Build a join that adds ``encode(encoder, value)`` to each row as ``output_alias``.

        ``encoder`` is that of the row's item, and ``value`` is the row's ``input_alias``. The last
        of ``distinct_keys`` contains the values. With an instrument mapping, the first must contain
        their items. Rows without a match get null.
        """
        value_key = distinct_keys[-1]
        values = to_python_values(value_key)
        if self._has_instrument_mapping:
            item_indices = self.get_item_indices(distinct_keys[0])
            (rows,) = (item_indices < len(self.encoders)).nonzero()
            encoded = [encode(self.encoders[item_indices[row]], values[row]) for row in rows]
            join_aliases = ["item", input_alias]
            keys = [key.take(rows) for key in distinct_keys]
        else:
            first_indices = _get_first_indices(values)
            encoded = [encode(self.encoders[0], value) for value in first_indices]
            join_aliases = [input_alias]
            keys = [value_key.take(np.array(list(first_indices.values()), np.intp))]
        columns = {output_alias: np.array([*encoded, None], float)}
        return LookupJoin(join_aliases, keys, columns, self._source.role)

    def _build_label_lookup(
        self,
        source: FrameSource,
        column: ColumnSpec,
        item_label_keys: Sequence[KeyColumn],
        encode: Callable[[LabelEncoder, object], int | None],
    ) -> LookupJoin:
        """Build the join that adds ``label_code``, and raise if a value matches no label."""
        encoder_by_unknown_label: dict[Any, LabelEncoder] = {}

        def encode_value(encoder: LabelEncoder, value: object) -> int | None:
            if not isinstance(value, str) and encoder.numerically_equal_labels:
                problem = (
                    "is numeric, so it cannot distinguish the labels "
                    f"{format_values(encoder.numerically_equal_labels)}. Read it as strings, with "
                    "dtype=str in pandas or infer_schema=False in Polars."
                )
                raise source.build_column_error(column.name, problem, "known_label", [value])
            code = encode(encoder, value)
            if code is None:
                encoder_by_unknown_label.setdefault(value, encoder)
            return code

        lookup = self.build_lookup_join("label", item_label_keys, "label_code", encode_value)
        if not encoder_by_unknown_label:
            return lookup

        unknown_labels = list(reversed(encoder_by_unknown_label))
        valid_labels = encoder_by_unknown_label[unknown_labels[0]].labels
        if str(unknown_labels[0]).startswith("["):
            hint = "The values appear to be lists serialized as strings: extract the label."
        else:
            hint = "Correct the column, or add the labels to the instrument."
        problem = (
            f"has {format_count(len(unknown_labels), 'unknown label')}: "
            f"{format_values(unknown_labels)}. The valid labels are "
            f"{format_values(valid_labels, 10)}. {hint}"
        )
        raise source.build_column_error(column.name, problem, "known_label", unknown_labels)

    def encode_coder_labels(
        self, source: FrameSource, column: ColumnSpec, rows: AggregateTable
    ) -> Array:
        """Return the code of the coder's label in each of ``rows``, or NaN for a null label."""
        item_label_keys = rows.select_distinct("item", "label").drop_null_keys().key_list
        lookup = self._build_label_lookup(
            source, column, item_label_keys, LabelEncoder.encode_coder_label
        )
        indexer = get_key_indexer(lookup.keys, [rows.keys[alias] for alias in lookup.on])
        return lookup.columns["label_code"].take(indexer)

    def get_requested_targets(self, target: object) -> list[object]:
        """Expand ``target``, a label or a mapping from item to label, to one value per item."""
        if not isinstance(target, Mapping):
            return [target] * len(self.encoders)
        target_by_item = {format_label(item): label for item, label in target.items()}
        unknown_items = sorted(target_by_item.keys() - self.item_names)
        if unknown_items:
            raise ValueError(
                f"`target` has unknown items: {format_values(unknown_items)}. The items are "
                f"{format_values(self.item_names, 10)}."
            )
        return [target_by_item.get(name) for name in self.item_names]

    def resolve_targets(self, target: object) -> list[int]:
        """Return the code of each item's target label."""
        item_targets = self.get_requested_targets(target)
        return [
            encoder.resolve_target(item_target)
            for encoder, item_target in zip(self.encoders, item_targets, strict=True)
        ]

    def get_scored_item_mask(self) -> list[bool]:
        """Return whether each item has scores, and raise if no item has any."""
        has_scores = [bool(encoder.scores) for encoder in self.encoders]
        if not any(has_scores):
            raise ValueError(
                "A mean or an expected score requires label scores, but no item has any. Pass "
                "ff.Instrument(scores=...) as `instrument`."
            )
        return has_scores

    def sort_by_item(self, table: AggregateTable) -> AggregateTable:
        """Sort by the keys that precede ``item``, and then by the items' report order.

        The item indices are added as the column ``item_index``.
        """
        aliases = list(table.keys)
        group_aliases = aliases[: aliases.index("item")]
        table = table.with_columns(item_index=self.get_item_indices(table.keys["item"]))
        return table.sort(table.get_group_indices(*group_aliases), "item_index")

    def unpivot_labels(self, table: AggregateTable) -> AggregateTable:
        """Expand each row of a ``sort_by_item`` result to one row per label, in display order.

        Columns of shape (labels, rows) lose their first axis. The label becomes the last key, and
        the columns ``label_code`` and ``input_row_index`` are added.
        """
        # The shape is (labels, items), with -1 for the codes that an item does not have.
        display_ranks = np.full((self.max_label_count, len(self.encoders)), -1)
        for item_index, encoder in enumerate(self.encoders):
            display_ranks[encoder.display_order, item_index] = range(len(encoder))
        table = table.with_columns(
            input_row_index=np.arange(len(table)),
            display_rank=display_ranks.take(table["item_index"], axis=1),
        )
        table = table.unpivot_axis("label_code", np.arange(self.max_label_count))
        table = table.filter(table["display_rank"] >= 0).sort("input_row_index", "display_rank")
        labels = self.decode_labels(table["item_index"], table["label_code"])
        return table.with_keys({**table.keys, "label": labels})

    def unpivot_ordered_labels(
        self, table: AggregateTable, orders: Sequence[list[int]], name: str | None = None
    ) -> AggregateTable:
        """Unpivot like ``unpivot_labels``, for columns whose first axis follows ``orders``.

        ``orders`` lists the label codes of each item. ``name`` overrides the name of the new key.
        """
        padded_orders = np.array(
            [order + [-1] * (self.max_label_count - len(order)) for order in orders]
        )
        table = table.with_columns(ordered_label_code=padded_orders[table["item_index"]].T)
        table = table.unpivot_axis(None, range(self.max_label_count))
        table = table.filter(table["ordered_label_code"] >= 0)
        labels = self.decode_labels(table["item_index"], table["ordered_label_code"])
        return table.with_keys({**table.keys, name or "label": labels.rename(name or labels.name)})

    def decode_winners(self, table: AggregateTable) -> KeyColumn:
        """Decode the label codes in the column ``winner``."""
        if len(set(self.encoders)) == 1:
            item_indices = np.array(0)
        else:
            item_indices = self.get_item_indices(table.keys["item"])
        return self.decode_labels(item_indices, table["winner"])

    def decode_labels(self, item_indices: Array, codes: Array) -> KeyColumn:
        """Decode each code with its item's encoder. The arrays broadcast, and NaN gives null."""
        labels, item_offsets = self._concatenated_labels
        return labels.take_or_null(item_offsets.take(item_indices) + codes)

    @cached_property
    def _concatenated_labels(self) -> tuple[KeyColumn, Array]:
        """The labels of all distinct encoders in one column, and each item's offset in it."""
        labels: list[str] = []
        offset_by_encoder = {}
        for encoder in dict.fromkeys(self.encoders):
            offset_by_encoder[encoder] = len(labels)
            labels.extend(encoder.labels)
        item_offsets = np.array([offset_by_encoder[encoder] for encoder in self.encoders])
        return self._cast_to_label_dtype(labels), item_offsets

    def _cast_to_label_dtype(self, labels: list[str]) -> KeyColumn:
        """Cast to the label column's dtype if it can represent all ``labels``, else to strings."""
        label_key = self._label_key
        strings = pa.array(labels, pa.large_string())
        categories = self._source.get_categories(label_key.name)
        if categories is None and vectors.is_string(label_key.values):
            return label_key.with_values(strings)

        arrow_type = vectors.to_arrow(label_key.values).type
        normalized_labels = list(map(normalize_label, labels))
        value_by_label = {
            normalize_label(value): value for value in reversed(categories or self._observed_labels)
        }
        if categories is None and not pa.types.is_boolean(arrow_type):
            # Every numeric dtype can represent a small integer, even one that was not observed.
            for label in normalized_labels:
                if label.isdecimal() and int(label) <= _MAX_INT8:
                    value_by_label.setdefault(label, int(label))
        if not all(label in value_by_label for label in normalized_labels):
            return KeyColumn(label_key.name, strings)
        values = [value_by_label[label] for label in normalized_labels]
        return label_key.with_values(pa.array(values, arrow_type))

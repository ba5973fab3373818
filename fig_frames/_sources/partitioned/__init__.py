"""Sources that are loaded one partition at a time: Polars lazy frames and Dask frames."""

from fig_frames._sources.partitioned.base import PartitionedSource
from fig_frames._sources.partitioned.dask import DaskSource
from fig_frames._sources.partitioned.polars_lazy import PolarsLazySource

__all__ = ["DaskSource", "PartitionedSource", "PolarsLazySource"]

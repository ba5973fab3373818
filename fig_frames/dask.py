"""Importing this module registers ``.fig`` and ``.items`` on Dask frames."""

from fig_frames._accessors.registration import register_accessors
from fig_frames._utils.optional_imports import import_optional

register_accessors(import_optional("dask.dataframe", "dask").DataFrame)

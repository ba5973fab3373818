"""Example data sets, which need no network access."""

from fig_frames._utils.pickle_compat import register_pickled_module
from fig_frames.datasets._coded_documents import CodedDocuments, load_coded_documents
from fig_frames.datasets._simulation import Responses, simulate_responses

__all__ = ["CodedDocuments", "Responses", "load_coded_documents", "simulate_responses"]

# The import path in pickles.
CodedDocuments.__module__ = Responses.__module__ = __name__
register_pickled_module("fig_frames.datasets._documents", {"CodedDocuments": CodedDocuments})
register_pickled_module("fig_frames.datasets._learners", {"Responses": Responses})

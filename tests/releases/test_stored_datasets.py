"""Pickles of the named tuples that ``fig_frames.datasets`` returns."""

import fig_frames as ff


def test_pickled_dataset_tuples(load_object):
    responses, study = load_object("datasets_0.3.0.pickle")

    expected = ff.datasets.simulate_responses(4, 3, mean_length=2)
    assert type(responses) is ff.datasets.Responses
    assert list(responses.train) == list(expected.train.columns)
    assert list(responses.eval) == list(expected.eval.columns)
    assert type(study) is ff.datasets.CodedDocuments
    assert study.instrument == ff.datasets.load_coded_documents("choice").instrument

"""``from_logprobs`` as a Python loop, and ``from_labels`` in pandas and Polars."""

import math
import re

import pandas as pd
import polars as pl

LABELS = ("Yes", "No")
LABEL_BY_ANSWER = {
    "Yes": "Yes",
    "No": "No",
    "yes.": "Yes",
    "**No**": "No",
    "No, it is not about food.": "No",
}
PATTERN = r"Verdict: ?(\w+)"
_ANSWER_LABEL = pl.col("label").replace_strict(LABEL_BY_ANSWER)
_RESULT_COLUMNS = ["id", "item", "label", "prob", "top1_token", "top1_prob", "error"]


def _build_rows(record, sampled_token, top_logprobs):
    """Return one result row per label. ``top_logprobs`` is a list of (token, logprob)."""
    probabilities = dict.fromkeys(LABELS, 0.0)
    for token, logprob in top_logprobs:
        prefix = token.strip().casefold()
        if prefix:
            for label, normalized_label in (("Yes", "yes"), ("No", "no")):
                if normalized_label.startswith(prefix):
                    probabilities[label] += math.exp(logprob)
    top_probability = math.exp(max(logprob for _, logprob in top_logprobs))
    return [
        (record["id"], record["item"], label, probability, sampled_token, top_probability, None)
        for label, probability in probabilities.items()
    ]


def _parse_token(record, token):
    top_logprobs = [(entry["token"], entry["logprob"]) for entry in token["top_logprobs"]]
    return _build_rows(record, token["token"], top_logprobs)


def parse_dict_reply(record):
    return _parse_token(record, record["response"]["choices"][0]["logprobs"]["content"][0])


def parse_sdk_reply(record):
    token = record["response"].choices[0].logprobs.content[0]
    top_logprobs = [(entry.token, entry.logprob) for entry in token.top_logprobs]
    return _build_rows(record, token.token, top_logprobs)


def parse_reasoning_reply(record):
    tokens = record["response"]["choices"][0]["logprobs"]["content"]
    answer_index = [token["token"] for token in tokens].index("</think>") + 1
    return _parse_token(record, tokens[answer_index])


def parse_pattern_reply(record):
    """Parse the token in which the last match of ``PATTERN`` has its group."""
    choice = record["response"]["choices"][0]
    *_, match = re.finditer(PATTERN, choice["message"]["content"])
    text_length = 0
    for token in choice["logprobs"]["content"]:
        text_length += len(token["token"])
        if text_length > match.start(1):
            break
    return _parse_token(record, token)


def parse_records(records, parse_reply):
    rows = [row for record in records for row in parse_reply(record)]
    return pd.DataFrame(rows, columns=_RESULT_COLUMNS)


def encode_answers_pandas(answers):
    """Map each answer to its label, and return the one-hot encoding in long format."""
    labels = answers["label"].map(LABEL_BY_ANSWER)
    one_hot = pd.get_dummies(pd.Categorical(labels, LABELS), dtype=float)
    wide = answers[["id", "item"]].assign(top1_token=labels).join(one_hot)
    results = wide.melt(["id", "item", "top1_token"], var_name="label", value_name="prob")
    return results.assign(top1_prob=1.0, error=None)


def _expand_labels_polars(requests, probability):
    return (
        requests.join(pl.LazyFrame({"label": LABELS}), how="cross")
        .with_columns(prob=probability, error=pl.lit(None, pl.String))
        .collect()
    )


def encode_answers_polars(answers, answer_label=_ANSWER_LABEL):
    """Map each answer to its label, and return the one-hot encoding in long format."""
    requests = answers.lazy().select("id", "item", top1_token=answer_label, top1_prob=1.0)
    probability = (pl.col("label") == pl.col("top1_token")).cast(pl.Float64)
    return _expand_labels_polars(requests, probability)


def extract_answers_polars(answers):
    """Encode the last match of ``PATTERN`` in each answer."""
    answer_label = pl.col("label").str.extract_all(PATTERN).list.last().str.extract(PATTERN)
    return encode_answers_polars(answers, answer_label)


def compute_sample_means_polars(answers):
    """Return each label's proportion of the answers to one request, in long format."""
    yes = pl.col("yes")
    requests = (
        answers.lazy()
        .with_columns(yes=_ANSWER_LABEL == "Yes")
        .group_by("id", "item", maintain_order=True)
        .agg(yes.mean())
        .with_columns(
            top1_token=pl.when(yes >= 0.5).then(pl.lit("Yes")).otherwise(pl.lit("No")),
            top1_prob=pl.max_horizontal(yes, 1 - yes),
        )
    )
    probability = pl.when(label="Yes").then(yes).otherwise(1 - yes)
    return _expand_labels_polars(requests, probability).drop("yes")

"""Suggestions of an ``after`` or ``pattern`` argument that would read an unread answer."""

import re

from fig_frames._replies.clause_rule import ClauseRule

_MAX_LISTED_LABEL_COUNT = 11
_PRECEDING_WORDS_PATTERN = re.compile(r"\b(?:[^\W\d_]+ )?[^\W\d_]+(?:[*_ ]*:)?(?=\W*$)")
_FOLLOWING_WORDS_PATTERN = re.compile(r"[*_\"']* ([^\W\d_]+(?: [^\W\d_]+)?)")


def build_after_hint(rule: ClauseRule, text: str) -> str | None:
    """Return a sentence with the ``after`` that reads the last label in ``text``, if any does."""
    for match in rule.find_variants(text)[-1:]:
        words_match = _PRECEDING_WORDS_PATTERN.search(text, 0, match.start())
        if words_match:
            after = words_match[0].replace("*", "")
            return f"If {text!r} means {match[0]!r}, pass after={after!r}."
    return None


def build_pattern_hint(rule: ClauseRule, text: str) -> str | None:
    """Return a sentence with the ``pattern`` that reads the label which ``text`` starts with."""
    labels = rule.instrument.labels
    if len(labels) > _MAX_LISTED_LABEL_COUNT:
        group = r"([^\n*]+?)"
    else:
        longest_first = sorted(labels, key=len, reverse=True)
        group = f"({'|'.join(map(re.escape, longest_first))})"
    for match in rule.find_variants(text)[:1]:
        words_match = _FOLLOWING_WORDS_PATTERN.match(text, match.end())
        if words_match:
            pattern = rf"(?i)^\W*?{group}\W+{words_match[1]}"
            return f'If {text!r} means {match[0]!r}, pass pattern=r"{pattern}".'
    return None


def build_ambiguity_hint(rule: ClauseRule, text: str) -> str | None:
    """Return a sentence with an argument that reads the ambiguous ``text``, or None."""
    matches = rule.find_variants(text)
    ends_with_label = len(matches) > 1 and not text[matches[-1].end() :].strip(" .!*")
    if ends_with_label and text[: matches[-1].start()].rstrip(" *").endswith(":"):
        return build_after_hint(rule, text)
    return build_pattern_hint(rule, text)

from midthought.core.loops import MIN_UNIQUE_8GRAMS, ClassicMeasures, classic_measures
from midthought.testing.sentences import prose


def test_both_measures_of_a_known_text() -> None:
    # Twelve words make five 8-grams, of which two differ.
    assert classic_measures("a b " * 6, tokens=12) == ClassicMeasures(unique_8grams=0.4, chars_per_token=2.0)


def test_only_the_last_three_thousand_words_count() -> None:
    distinct = " ".join(map(str, range(3000)))
    assert classic_measures("again " * 5000 + distinct, None).unique_8grams == 1
    assert classic_measures(distinct + " again" * 3000, None).unique_8grams == 1 / 2993


def test_healthy_prose_is_above_the_threshold() -> None:
    share = classic_measures(prose(10_000), None).unique_8grams
    assert share is not None
    assert share > MIN_UNIQUE_8GRAMS


def test_what_cannot_be_told_is_none() -> None:
    unknown = ClassicMeasures(None, None)
    assert classic_measures("seven words are one word too few", None) == unknown
    assert classic_measures("00-" * 1000, 0) == unknown
    assert classic_measures("", 500) == unknown

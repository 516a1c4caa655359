"""The negatives that small published models write."""

from tools.train.negatives import make_negatives
from tools.train.rows import Row
from tools.train.words import content_words

ROWS = [
    Row("", ["My sister plays the violin."], "The local orchestra needs players.", dialog="music"),
    Row("", ["We baked bread on Sunday."], "Fresh bread makes a kitchen smell.", dialog="food"),
]


def test_mask_and_fill_keeps_a_frame_and_changes_its_content():
    negatives = list(make_negatives(ROWS, "mask_and_fill", 2))
    assert negatives
    for negative in negatives:
        row = next(row for row in ROWS if row.dialog == negative["dialog"])
        words = negative["response"].split()
        changes = [
            sum(old != new for old, new in zip(text.split(), words, strict=True))
            for text in (row.response, *row.context)
            if len(text.split()) == len(words)
        ]
        assert 2 <= min(changes) < len(words)


def test_keyword_negatives_borrow_words_from_the_context():
    negatives = list(make_negatives(ROWS, "keyword", 4))
    shared = [
        set(content_words(each["response"])) & set(content_words(each["context"][0]))
        for each in negatives
    ]
    assert sum(map(bool, shared)) >= 4

"""Content words and keywords of English text."""

import re
from collections import Counter

WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """
        about actually after again all also always and any anything are aren because been before
        being bet both but can cool could couldn did didn does doesn doing don down each even ever
        for from get glad going good got great guess had haha has have haven hear hello her here hey
        him his hope how interesting into isn its just kind know let like lol lot love many may
        maybe more most much must never nice not now off okay one only other our out over pretty
        really said same see she should some something sounds still such sure than thank thanks that
        the their them then there these they thing things think this those though too true very want
        was wasn way well were what when where which while who why will with won would wouldn wow
        yeah yes yet you your
        """,
    )
)


def is_content(word: str) -> bool:
    stem = word.lower().split("'")[0]
    return len(stem) > 2 and stem.isalpha() and stem not in STOP_WORDS


def content_words(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text) if is_content(word)]


def keywords(text: str) -> list[str]:
    """RAKE (Rose et al. 2010): runs of content words, best first by their words' degrees."""
    runs: list[list[str]] = [[]]
    for piece in re.findall(rf"{WORD.pattern}|\S", text.lower()):
        if is_content(piece):
            runs[-1].append(piece)
        else:
            runs.append([])
    phrases = [run for run in runs if 0 < len(run) <= 3]
    counts = Counter(word for phrase in phrases for word in phrase)
    degrees = Counter(word for phrase in phrases for word in phrase * len(phrase))
    phrases.sort(key=lambda phrase: -sum(degrees[word] / counts[word] for word in phrase))
    return list(dict.fromkeys(" ".join(phrase) for phrase in phrases))

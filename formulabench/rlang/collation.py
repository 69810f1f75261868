"""The order of text in an English locale, whatever the locale of this machine.

As in the Unicode collation algorithm, letters are compared first, then accents, then case.
"""

import unicodedata

_PUNCTUATION = {mark: rank for rank, mark in enumerate("\t\n\r _-–—,;:!?.'‘’\"“”()[]{}§@*/\\&#%`^°+±÷×<=>|~−≤≥¢$£¥€")}
_ACCENTS = {
    accent: rank for rank, accent in enumerate("\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307", 1)
}
# Letters that Unicode does not decompose, but that sort as variants of others.
_VARIANTS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ł": "l", "ħ": "h"}


def collation_key(text: str) -> tuple[list[int], list[int], list[bool], str]:
    letters, accents, cases = [], [], []
    for character in unicodedata.normalize("NFKD", text):
        if unicodedata.combining(character):
            accents.append(_ACCENTS.get(character, ord(character)))
            continue
        lower = character.lower()
        for base in _VARIANTS.get(lower, lower):
            letters.append(0x110000 + ord(base) if base.isalnum() else _PUNCTUATION.get(base, ord(base)))
            accents.append(0)
            cases.append(character != lower)
        if lower in _VARIANTS:
            accents.append(ord(lower))
    return letters, accents, cases, text

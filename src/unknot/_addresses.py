"""Databases' URLs, and how their passwords stay out of every file, page and message."""

import re

_URL = re.compile(r"(?is)(?P<start>(--[\w-]+=)?[a-z][\w+.-]+://)(?P<rest>.*)")
_IN_QUERY = re.compile(r"(?i)(?<=[?&])\w*(password|passwd|pwd|secret|token)=([^&#]|#(?=.*#))*&?")
_given: dict[str, str] = {}


def is_url(path: object) -> bool:
    return isinstance(path, str) and _URL.fullmatch(path) is not None


def without_password(word: str) -> str:
    """Any word of a command line. Only `with_password` gives back what was taken from a URL."""
    if not (match := _URL.fullmatch(word)) or "sqlite" in match["start"].lower():
        return word
    # Up to the last @, in case the password holds one that was not escaped.
    rest = re.sub(r"(?s)^([^:/]*):.*@", r"\1@", _IN_QUERY.sub("", match["rest"]))
    public = match["start"] + re.sub(r"[?&](?=#|$)", "", rest)
    if public != word:
        option = len(match[2] or "")
        _given[public[option:]] = word[option:]
    return public


def with_password(url: str) -> str:
    return _given.get(url, url)

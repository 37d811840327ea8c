"""Decides whether an answer may be stored and served to other people. Start with `check.py`."""

from askonce.sharing.check import SharingCheck
from askonce.sharing.identifiers import personal_identifier

__all__ = ["SharingCheck", "personal_identifier"]

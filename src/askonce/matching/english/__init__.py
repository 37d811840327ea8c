"""Rules that compare two English questions word by word. Skip this package on a first reading.

Without the model, these rules are the whole match check. With it, they veto plain flips, and pass
questions that have the same words. `pair` reads two questions, `vetoes` looks for a difference that
settles the matter, and `features` measures the differences that do not.
"""

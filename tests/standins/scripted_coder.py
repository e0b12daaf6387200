"""Replies for the coder and the judge of a fix run, to give to a ModelServer."""

import re


def block(search, replacement):
    lines = [*search.splitlines(), "=======", *replacement.splitlines()]
    return "\n".join(["<<<<<<< SEARCH", *lines, ">>>>>>> REPLACE", ""])


def is_coder(call):
    return call.system.startswith("You are the coder")


def scripted_coder(code, *, refuse=()):
    """`code(call)` is the coder's reply. The judge refuses any fix with one of `refuse` in it."""

    def respond(call):
        if is_coder(call):
            return code(call)
        cases = re.split(r"^Fix \d+, in ", call.last, flags=re.MULTILINE)[1:]
        approvals = [not any(text in case for text in refuse) for case in cases]
        return {
            "rulings": [
                {
                    "fix": number,
                    "reason": "Right." if good else "Wrong.",
                    "approve": good,
                    "score": 9,
                }
                for number, good in enumerate(approvals, 1)
            ]
        }

    return respond

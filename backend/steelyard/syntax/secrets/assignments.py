"""Secrets that are known by the name that they are given."""

import re
from collections import Counter
from collections.abc import Iterator

from steelyard.syntax.secrets.secret import (
    Evidence,
    Secret,
    is_placeholder,
    is_reference,
    looks_random,
)

# Says which secret it is, where another last word would say that it is none: password_length.
_QUALIFIER = r"(?:prod(?:uction)?|dev|test|staging|live|admin|default|value|base|hmac|jwt|old|new)"
_NAME_END = re.compile(
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|credentials?|auth)"
    rf"(?:_?{_QUALIFIER})?_?\d?\b"
)
_NAME_START = re.compile(r"[\w.-]{0,60}\Z")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"(password|passwd|passphrase|passcode|(^|_)(pass|pwd|pw)|secret)$")
_CREDENTIAL = re.compile(
    r"(secret|api|access|private|signing|encryption|crypto|master|jwt|hmac|aes|auth|account"
    r"|license|app)_?key$|secret_.*key$"
    r"|(api|auth|access|secret|refresh|bearer|bot|admin|github|slack|jwt|private)_?token$"
)
# Names of messages, switches and compiler passes.
_ABOUT_A_SECRET = re.compile(
    r"(^|_)(invalid|wrong|bad|missing|forgot|reset|change|confirm|enter|show|hide|is|has|use|no"
    r"|hashed|err|error|label|msg|field|param|prop|property|attr|header|env|type|first|second|render)_"
)
_SECRET_WORD = re.compile(r"(?i)pass|pwd|secret|token|key|credential")
_QUOTED = re.compile(
    r"""["']?\]?(?P<link>
        (?:[ ]?:[ ]?[\w.\[\]|& ]{1,30}?|[ ]string)?[ \t]{0,40}(?:=>|:=|[!=]==?|=)
      | [ \t]{0,40}: | \.equals\( | \)?[ ]?(?:\|\||\?\?|\bor\b) | \( | (?<=["']),(?:[ ]?default=)?
    )\s{0,80}(?:\(\s{0,80}|\[\]byte\()?(?P<prefix>[bBrRuUfF@]{0,2})
    (?P<quote>"{3}|'{3}|["'`])
    (?P<value>(?:\\.|(?!(?P=quote))(?:[^\\\n]|(?<!["'`])(?<=[\w+/=]{16})\n)){1,4000}+)(?P=quote)""",
    re.VERBOSE,
)
_UNQUOTED = re.compile(
    r"[ \t]{0,40}[:=][ \t]{0,40}(?P<value>[^\s'\"`=:|>&*!(\[{]\S{2,4000}+)(?:[ \t]+#.*)?[ \t\r]*$",
    re.MULTILINE,
)
_SETTING_START = re.compile(r"[ \t]*(?:[-+#][ \t]*)?(?:export |ENV |ARG |set |//\S+:)?")
# As in a connection string, a query string, a command line or an XML element.
_INLINE = re.compile(r"(?:=|>(?=[^<\n]{3,200}</))(?P<value>[^\s;&'\"`<>(){}\[\],\\]{3,400}+)")
_CODE = re.compile(
    r".*[,;(\[{)\]}]|[A-Za-z_][\w.]*[(\[<].*|[A-Za-z_]\w*(\??\.[A-Za-z_]\w*)+|-?\d{1,3}"
    r"|str|int|bytes|bool|string|any|self|this|None|null|nil|[Tt]rue|[Ff]alse|\w*Str"
)
# What lies between two literals that are being joined.
_IS_CODE = re.compile(r"""["']?\s*([+,)]\s|\+[\w.]+(\(.*\))?\s*\+)|["']\s*\+""")
_NOT_A_VALUE = re.compile(
    r"(\.{0,2}/|~/|https?://|--?[a-z]|\^|\(\?|[~>=v]*\d+\.\d+\.).*|.*\.(pem|key|json|txt|html)"
)


def assigned_secrets(text: str) -> Iterator[Secret]:
    # Lower-casing some letters would change their length, and so every offset.
    lowered = text.encode("ascii", "replace").decode().lower()
    bare_words: list[Secret] = []
    for ending in _NAME_END.finditer(lowered):
        end = ending.end()
        found = _QUOTED.match(text, end) or _UNQUOTED.match(text, end) or _INLINE.match(text, end)
        if found is None or is_reference(found["value"]):
            continue
        head = _NAME_START.search(text, max(0, ending.start() - 60), ending.start())
        start = head.start() if head else ending.start()
        before = text[max(0, start - 120) : start].rpartition("\n")[2]
        if secret := _judge(text[start:end], before, found):
            if secret.evidence is Evidence.UNQUOTED and _may_be_variable(text[start:end], found):
                bare_words.append(secret)
            else:
                yield secret
    yield from _never_defined(text, bare_words)


def _judge(name: str, before: str, found: re.Match[str]) -> Secret | None:
    value = found["value"]
    words = re.sub(rf"_{_QUALIFIER}$", "", "_".join(_WORDS.findall(name)).lower())
    telling = _PASSWORD.search(words) or _CREDENTIAL.search(words)
    if not (telling or looks_random(value)):
        return None
    if found.re is _QUOTED:
        evidence = _weigh_literal(words, before, found)
    else:
        evidence = _weigh_bare(before, found)
    if evidence is None:
        return None
    # Most keys that look random only look something up.
    declared = name.isupper() or (not before.strip() and found[0].startswith(" ="))
    generic_key = not telling and words.endswith("key") and not declared
    if generic_key or "public" in words or not _is_plausible(words, value):
        evidence = Evidence.FAINT
    return Secret(*found.span("value"), f"value of `{name.strip('.-')}`", evidence)


def _weigh_literal(words: str, before: str, found: re.Match[str]) -> Evidence | None:
    link, value = found["link"], found["value"]
    interpolated = "f" in found["prefix"].lower() or found["quote"] == "`"
    if len(value) < 3 or (interpolated and "{" in value) or _IS_CODE.match(value):
        return None
    closes_a_quote = found[0][0] in "\"'" and link.strip() in {"or", "||", "??"}
    if closes_a_quote or before.endswith("typeof "):
        return None
    if link == "(" and not re.search(r"(^|_)(set|with)_", words):
        return None
    if link.startswith(",") and not re.search(
        r"(?i)(env\w*(\.get)?|setdefault|put|set\w*|getProperty|define|config)\([\"']$", before
    ):
        return None
    if link.endswith(":") and re.search(r"(\? |case |if .*)[\"']?$", before):
        return None
    return Evidence.NAMED


def _weigh_bare(before: str, found: re.Match[str]) -> Evidence | None:
    value = found["value"]
    if found.re is _UNQUOTED and _SETTING_START.fullmatch(before):
        assigned_in_shell = found[0].startswith("=") and not before
        is_code = _CODE.fullmatch(value) and not (assigned_in_shell and "(" not in value)
        return None if is_code else Evidence.UNQUOTED
    inline = _INLINE.match(found.string, found.start())
    if inline and re.search(r"(=[^\s;]+;|[?&<]|-e |[\"'])$", before):
        return Evidence.NAMED
    return Evidence.FAINT if looks_random(value) and not _CODE.fullmatch(value) else None


def _is_plausible(words: str, value: str) -> bool:
    if is_placeholder(value) or _NOT_A_VALUE.fullmatch(value):
        return False
    if looks_random(value):
        return True
    if _ABOUT_A_SECRET.search(words) or not value.isascii() or value != value.strip():
        return False
    signs = "secret" in words
    if " " in value or re.fullmatch(r"[A-Z][a-z]+[.:]", value):
        return signs and not re.match(r"[A-Z][a-z]*\b", value)
    value_words = "_".join(_WORDS.findall(value)).lower()
    if re.fullmatch(r"[A-Za-z_.:-]+", value) and _SECRET_WORD.search(value):
        # PASSWORD = "db.password" names a setting, while SECRET_KEY = "secret" is one.
        names_itself = value_words.endswith(words) or re.search(r"[A-Z]_[A-Z]|\.", value)
        return not names_itself and (signs or not words.endswith(("key", "token")))
    return True


def _may_be_variable(name: str, found: re.Match[str]) -> bool:
    value = found["value"]
    shouted = name.isupper() and not value.isupper() and not found[0].startswith(" =")
    return value.isidentifier() and not shouted and not looks_random(value)


def _never_defined(text: str, candidates: list[Secret]) -> list[Secret]:
    """In `password = hunter`, a word that the text uses nowhere else is no variable."""
    if not candidates:
        return []
    uses = Counter(re.findall(r"\w+", text))
    uses.subtract(text[secret.start : secret.end] for secret in candidates)
    return [secret for secret in candidates if uses[text[secret.start : secret.end]] <= 0]

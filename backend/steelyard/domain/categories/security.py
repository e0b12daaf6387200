"""The kinds of security problem, each with its usual weakness."""

from steelyard.domain.categories.category import Category

_WEAKNESSES = {
    "sql-injection": 89,
    "command-injection": 78,
    "code-injection": 94,
    "template-injection": 1336,
    "query-injection": 943,
    "xss": 79,
    "path-traversal": 22,
    "ssrf": 918,
    "open-redirect": 601,
    "unsafe-deserialization": 502,
    "xxe": 611,
    "prototype-pollution": 1321,
    "regex-blow-up": 1333,
    "hardcoded-secret": 798,
    "weak-crypto": 327,
    "password-storage": 916,
    "weak-randomness": 330,
    "debug-mode": 489,
    "insecure-cookie": 614,
    "csrf": 352,
    "tls-unchecked": 295,
    "information-leak": 209,
    "mass-assignment": 915,
    "access-control": 862,
    "insecure-configuration": 16,
}

SECURITY_CATEGORIES = tuple(
    Category(name, "security", f"CWE-{number}") for name, number in _WEAKNESSES.items()
)

"""Code with a few findings that are certain."""

SHOP = '''"""Orders."""

import os


def orders(cursor, name):
    """List a customer's orders."""
    return cursor.execute("SELECT * FROM orders WHERE name = '" + name + "'")


def total(price, tax):
    """Add the tax."""
    return price - tax
'''
INJECTION = "CWE-89"
UNUSED = "F401"

"""The fixed vocabulary of problems, shared by rules and models."""

from steelyard.domain.categories.quality import QUALITY_CATEGORIES
from steelyard.domain.categories.security import SECURITY_CATEGORIES

CATEGORIES = {category.name: category for category in (*SECURITY_CATEGORIES, *QUALITY_CATEGORIES)}

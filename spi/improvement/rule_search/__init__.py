"""The search for a few plain rules that earn most of a gain.

Each column is cut into bins (`axes`), so a rule is a box of bins. `boxes` fits one box, `lists`
grows and refines an ordered list of them, and `simplifying` drops and rounds what earns too little.
"""

from spi.improvement.rule_search.search import find_rules

__all__ = ["find_rules"]

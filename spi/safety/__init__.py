"""The default improvement: the support rule, candidate policies, and acceptance by a bound."""

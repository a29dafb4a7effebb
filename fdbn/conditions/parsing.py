"""From text to clauses. sqlglot reads the SQL, and only what is listed here is let through."""

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError

from fdbn.conditions.clauses import ALWAYS, Clause, Operand, Tree, joined, negated
from fdbn.errors import InputError

_FORM = (
    "A condition compares columns with values, using =, <>, <, <=, >, >=, IN, BETWEEN, IS NULL, "
    "AND, OR and NOT, as in: egfr < 30 AND sex = 'f'. A name with spaces goes in double quotes."
)
_COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def parse(text: str) -> Tree:
    """The clauses of a condition, whose names and values are not yet checked."""
    if not text.strip():
        return ALWAYS
    try:
        first, *rest = Dialect().parse_into(exp.Condition, text)
        if first is None or any(rest):
            raise InputError(f"It must be one expression. {_FORM}")
        return _tree(first)
    except SqlglotError as error:
        cause = error.__cause__ if isinstance(error.__cause__, ParseError) else error
        places = [e["highlight"] for e in getattr(cause, "errors", ()) if e.get("highlight")]
        where = f"It goes wrong at {places[0]!r}." if places else "A quote may be left open."
        raise InputError(f"{where} {_FORM}") from None
    except RecursionError:
        raise InputError("Its brackets are nested too deeply. Use fewer.") from None


def _tree(node: exp.Expr) -> Tree:
    given = {key for key, value in node.args.items() if value} - {"this"}
    if type(node) is exp.Paren:
        return _tree(node.this)
    if isinstance(node, exp.And | exp.Or):
        return joined(node.key.upper(), map(_tree, node.flatten(unnest=False)))
    if type(node) is exp.Not:
        return negated(_tree(node.this))
    if type(node) is exp.Boolean:
        return ALWAYS if node.this else negated(ALWAYS)
    if type(node) is exp.Column:
        return Clause(_name(node), "=", (Operand("truth", "true"),))
    if type(node) in _COMPARISONS:
        operator, left, right = _COMPARISONS[type(node)], node.this, node.expression
        if _operand(left).kind != "column":
            operator, left, right = _MIRRORED.get(operator, operator), right, left
        return Clause(_name(left), operator, (_operand(right),))
    if type(node) is exp.In and given == {"expressions"}:
        return Clause(_name(node.this), "IN", tuple(map(_operand, node.expressions)))
    if type(node) is exp.Between and given == {"low", "high"}:
        ends = _operand(node.args["low"]), _operand(node.args["high"])
        return Clause(_name(node.this), "BETWEEN", ends)
    if type(node) is exp.Is and given == {"expression"}:
        empty = Clause(_name(node.this), "IS NULL")
        if type(node.expression) is exp.Null:
            return empty
        if type(node.expression) is exp.Boolean:
            same = Clause(empty.name, "=", (_operand(node.expression),))
            return joined("AND", [negated(empty), same])
    raise _refused(node)


def _operand(node: exp.Expr) -> Operand:
    if type(node) is exp.Paren:
        return _operand(node.this)
    if type(node) is exp.Column and not node.table and type(node.this) is exp.Identifier:
        return Operand("column", node.name)
    if type(node) is exp.Literal:
        return Operand("text" if node.is_string else "number", node.this)
    if type(node) is exp.Neg and type(node.this) is exp.Literal and not node.this.is_string:
        return Operand("number", f"-{node.this.this}")
    if type(node) is exp.Boolean:
        return Operand("truth", str(node.this).lower())
    if type(node) is exp.Null:
        raise InputError("Nothing is equal to NULL. Write IS NULL or IS NOT NULL.")
    raise _refused(node)


def _name(node: exp.Expr) -> str:
    kind, text = _operand(node)
    if kind != "column":
        raise InputError(f"{node.sql()} stands where a column should. {_FORM}")
    return text


def _refused(node: exp.Expr) -> InputError:
    return InputError(f"{node.sql()[:80]} is not allowed. {_FORM}")

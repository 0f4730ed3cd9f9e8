"""The grammar of graph patterns and queries, translated to algebra as in section 18.2."""

from collections.abc import Mapping
from dataclasses import dataclass

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.algebra.traverse import subexpressions
from bolster.errors import Unsupported, did_you_mean
from bolster.model.terms import Constant, Var
from bolster.sparql.expressions import CALL_STARTS, ExpressionParser
from bolster.sparql.tokens import Token
from bolster.sparql.triples import TERM_STARTS, Admit

MAX_CLAUSES = 1000
_UPDATES = ("INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH")
_CLAUSES = ("OPTIONAL", "MINUS", "GRAPH", "FILTER", "BIND", "VALUES", "UNION")
_FORMS = ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE")


def parse_query(
    text: str, prefixes: Mapping[str, str], base: str | None = None, admit: Admit | None = None
) -> n.Query:
    return Parser(text, prefixes, base, admit).query()


def parse_view(text: str, prefixes: Mapping[str, str]) -> list[tuple[n.Triple, int]]:
    """The triples of a wrapper's view, each with its line."""
    parser = Parser(text, prefixes, None)
    parser.prologue()
    parser.triples(paths=False)
    if not parser.at("end"):
        raise parser.expected("a triple", "A view holds triples only; filter rows with `where`.")
    placed = sorted(parser.places, key=lambda place: place[1].start)
    return [(triple, parser.line(token)) for triple, token in placed]


def parse_term(text: str, prefixes: Mapping[str, str]) -> Constant:
    parser = Parser(text, prefixes, None)
    term = parser.constant()
    parser.expect("end", "the end of the term")
    return term


@dataclass(frozen=True)
class _Selected:
    variable: Var
    expression: n.Expression | None
    token: Token


class Parser(ExpressionParser):
    _clauses = 0

    def query(self) -> n.Query:
        self.prologue()
        if self.at(*_UPDATES):
            raise Unsupported(
                "SPARQL Update is not supported: answers come from the sources",
                "Change the source's data, or its wrapper.",
                line=self.line(self.next),
            )
        if self.at("SELECT"):
            query = self._select(top=True)
        elif self.accept("ASK"):
            dataset = self._dataset()
            query = n.Query("ASK", self._modified(self._where()), dataset)
        elif self.accept("CONSTRUCT"):
            query = self._construct()
        elif self.accept("DESCRIBE"):
            query = self._describe()
        else:
            wanted = "SELECT, ASK, CONSTRUCT or DESCRIBE"
            raise self.expected(wanted, did_you_mean(self.next.text, (*_FORMS, "PREFIX")))
        self.expect("end", "the end of the query")
        return query

    def _dataset(self) -> n.Dataset | None:
        default: list[str] = []
        named: list[str] = []
        while self.accept("FROM"):
            (named if self.accept("NAMED") else default).append(self.iri().value)
        return n.Dataset(tuple(default), tuple(named)) if default or named else None

    def _where(self) -> n.Plan:
        self.accept("WHERE")
        return self.group()

    def _construct(self) -> n.Query:
        short = not self.at("{")
        dataset = None
        if short:
            dataset = self._dataset()
            self.expect("WHERE")
        self.expect("{")
        template = tuple(self.triples(paths=False))
        self.expect("}")
        self._label_blocks.clear()
        if not short:
            dataset = self._dataset()
        plan = self._modified(n.Bgp(template) if short else self._where())
        return n.Query("CONSTRUCT", plan, dataset, template=template)

    def _describe(self) -> n.Query:
        described = [] if self.accept("*") else [self.variable_or_iri()]
        while described and self.at("var", "iri", "name"):
            described.append(self.variable_or_iri())
        dataset = self._dataset()
        plan = self._modified(self._where() if self.at("WHERE", "{") else n.UNIT)
        return n.Query("DESCRIBE", plan, dataset, described=tuple(described) or _visible(plan))

    def _select(self, top: bool) -> n.Query:
        start = self.expect("SELECT")
        distinct = self.accept("DISTINCT", "REDUCED")
        aggregates: list[n.Aggregate] = []
        selected: list[_Selected] = []
        if not self.accept("*"):
            if not self.at("var", "("):
                remedy = "Write an expression in brackets, as in (COUNT(*) AS ?n)."
                raise self.expected("a variable, '*' or '('", remedy)
            with self.collecting(aggregates):
                while self.at("var", "("):
                    self._count_clause()
                    selected.append(self._selected())
        dataset = self._dataset() if top else None
        plan, order, window = self._modifiers(self._where(), aggregates, selected, start)
        variables = tuple(dict.fromkeys(s.variable for s in selected)) or _visible(plan)
        plan = n.Project(n.OrderBy(plan, order) if order else plan, variables)
        plan = n.Distinct(plan) if distinct else plan
        return n.Query("SELECT", n.Slice(plan, *window) if window else plan, dataset, variables)

    def _selected(self) -> _Selected:
        token = self.next
        if not self.accept("("):
            return _Selected(self.variable(), None, token)
        expression = self.expression()
        self.expect("AS")
        variable = self.variable()
        self.expect(")")
        return _Selected(variable, expression, token)

    def _modified(self, pattern: n.Plan) -> n.Plan:
        plan, order, window = self._modifiers(pattern, [], [], None)
        return n.Slice(n.OrderBy(plan, order) if order else plan, *window) if window else plan

    def _modifiers(
        self,
        plan: n.Plan,
        aggregates: list[n.Aggregate],
        selected: list[_Selected],
        select: Token | None,
    ) -> tuple[n.Plan, tuple[n.OrderKey, ...], tuple[int, int | None] | None]:
        """The plan up to its SELECT expressions, and the order and slice that are yet to apply."""
        plan, keys = self._group_by(plan)
        with self.collecting(aggregates):
            having = self._having()
            order = self._order_by()
        window = self._limit_offset()
        values = self._data_block() if self.accept("VALUES") else n.UNIT
        if keys or aggregates:
            if select and not selected:
                remedy = "List the grouped variables and the aggregates."
                raise self.error("SELECT * cannot be used with grouping", remedy, select)
            self._check_grouped(selected, {*keys, *values.variables})
            plan = n.Group(plan, keys, tuple(aggregates))
        plan = n.join(_filtered(plan, having), values)
        for each in selected:
            if each.expression is not None:
                plan = self._extend(plan, each.variable, each.expression, each.token)
        return plan, order, window

    def _check_grouped(self, selected: list[_Selected], known: set[Var]) -> None:
        for each in selected:
            for used in subexpressions(each.expression or each.variable):
                if isinstance(used, Var) and not used.hidden and used not in known:
                    remedy = f"Add it to GROUP BY, or select an aggregate such as SAMPLE({used})."
                    raise self.error(f"{used} is selected but not grouped", remedy, each.token)
            known.add(each.variable)

    def _group_by(self, plan: n.Plan) -> tuple[n.Plan, tuple[Var, ...]]:
        if not self.accept("GROUP"):
            return plan, ()
        self.expect("BY")
        keys: list[Var] = []
        while not keys or self.at("var", *CALL_STARTS):
            self._count_clause()
            token, name = self.next, None
            if self.accept("("):
                expression = self.expression()
                name = self.variable() if self.accept("AS") else None
                self.expect(")")
            else:
                expression = self.variable() if self.at("var") else self.constraint()
            if isinstance(expression, Var) and name in (None, expression):
                keys.append(expression)
            else:
                keys.append(name or self.fresh())
                plan = self._extend(plan, keys[-1], expression, token)
        return plan, tuple(dict.fromkeys(keys))

    def _having(self) -> list[n.Expression]:
        conditions = [self.constraint()] if self.accept("HAVING") else []
        while conditions and self.at(*CALL_STARTS):
            conditions.append(self.constraint())
        return conditions

    def _order_by(self) -> tuple[n.OrderKey, ...]:
        if not self.accept("ORDER"):
            return ()
        self.expect("BY")
        keys: list[n.OrderKey] = []
        while not keys or self.at("var", "ASC", "DESC", *CALL_STARTS):
            if direction := self.accept("ASC", "DESC"):
                keys.append(n.OrderKey(self.bracketed(), direction.key == "DESC"))
            else:
                keys.append(n.OrderKey(self.variable() if self.at("var") else self.constraint()))
        return tuple(keys)

    def _limit_offset(self) -> tuple[int, int | None] | None:
        given: dict[str, int] = {}
        while self.at("LIMIT", "OFFSET") and self.next.key not in given:
            keyword = self.take().key
            if not (self.at("integer") and self.next.text.isdigit()):
                raise self.expected("a whole number")
            # No result is as long as the engine's largest limit, so larger ones mean the same.
            given[keyword] = min(int(self.take().text.lstrip("0")[:20] or 0), 2**60)
        return (given.get("OFFSET", 0), given.get("LIMIT")) if given else None

    def _extend(self, plan: n.Plan, variable: Var, expression: n.Expression, at: Token) -> n.Plan:
        if variable in in_scope(plan):
            raise self.error(f"{variable} is already bound here", "Bind a new variable.", at)
        return n.Extend(plan, variable, expression)

    def _count_clause(self) -> None:
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            raise self.error(f"The query has more than {MAX_CLAUSES:,} clauses", "Split it.")

    def group(self) -> n.Plan:
        return _filtered(*self._group())

    def _group(self) -> tuple[n.Plan, list[n.Expression]]:
        """A group's pattern and its filters, apart: an OPTIONAL's filters see its left side."""
        self.expect("{")
        self.start_block()
        filters: list[n.Expression] = []
        with self.nested():
            plan = self._select(top=False).plan if self.at("SELECT") else self._elements(filters)
        if not self.at("}"):
            raise self.expected("a triple, a clause or '}'", did_you_mean(self.next.text, _CLAUSES))
        self.take()
        self.start_block()
        return plan, filters

    def _elements(self, filters: list[n.Expression]) -> n.Plan:
        plan: n.Plan = n.UNIT
        while True:
            if self.at(*TERM_STARTS):
                plan = n.join(plan, n.Bgp(tuple(self.triples(paths=True))))
            token = self.next
            if self.accept("FILTER"):
                filters.append(self.constraint())
            elif self.accept("OPTIONAL"):
                right, conditions = self._group()
                plan = n.LeftJoin(plan, right, _conjunction(conditions))
            elif self.accept("MINUS"):
                plan = n.Minus(plan, self.group())
            elif self.accept("BIND"):
                if not self.at("("):
                    raise self.expected("'('")
                bound = self._selected()
                assert bound.expression is not None
                plan = self._extend(plan, bound.variable, bound.expression, token)
                self.start_block()
            elif self.at("VALUES", "GRAPH", "SERVICE", "{"):
                plan = n.join(plan, self._operand())
            else:
                return plan
            self._count_clause()
            self.accept(".")

    def _operand(self) -> n.Plan:
        if self.accept("VALUES"):
            return self._data_block()
        if self.accept("GRAPH"):
            name = self.variable_or_iri()
            return n.Graph(self.group(), name)
        if self.at("SERVICE"):
            raise Unsupported(
                "SERVICE is not supported: Bolster calls no other endpoint",
                "Register that data as a wrapper.",
                line=self.line(self.next),
            )
        options = [self.group()]
        while self.accept("UNION"):
            self._count_clause()
            options.append(self.group())
        return options[0] if len(options) == 1 else n.Union(tuple(options))

    def _data_block(self) -> n.Values:
        single = self.at("var")
        variables = [self.variable()] if single else []
        if not single:
            self.expect("(", "a variable or '('")
            while not self.accept(")"):
                variables.append(self.variable())
        if len(set(variables)) < len(variables):
            raise self.error("VALUES names a variable twice", "Name each once.")
        self.expect("{")
        rows = []
        while not self.accept("}"):
            rows.append((self._data_value(),) if single else self._data_row(len(variables)))
        return n.Values(tuple(variables), tuple(rows))

    def _data_row(self, width: int) -> tuple[Constant | None, ...]:
        token = self.expect("(")
        row = []
        while not self.accept(")"):
            row.append(self._data_value())
        if len(row) != width:
            cause = f"A row of VALUES has {len(row)} values for {width} variables"
            raise self.error(cause, "Write UNDEF for a missing value.", token)
        return tuple(row)

    def _data_value(self) -> Constant | None:
        return None if self.accept("UNDEF") else self.constant()


def _visible(plan: n.Plan) -> tuple[Var, ...]:
    return tuple(variable for variable in in_scope(plan) if not variable.hidden)


def _conjunction(conditions: list[n.Expression]) -> n.Expression | None:
    if len(conditions) > 1:
        return n.Call("&&", tuple(conditions))
    return conditions[0] if conditions else None


def _filtered(plan: n.Plan, conditions: list[n.Expression]) -> n.Plan:
    condition = _conjunction(conditions)
    return plan if condition is None else n.Filter(plan, condition)

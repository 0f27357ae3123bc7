#!/usr/bin/env python3
"""One regression with person and year fixed effects, and errors clustered by person.

It follows Stata's `reghdfe y x controls if subset, absorb(nr year) cluster(nr)`,
and needs only the standard library. README.md gives the method.
"""

from __future__ import annotations

import argparse
import ast
import csv
import json
import math
import operator
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

Row = dict[str, float]
Vector = list[float]

DATA = Path(__file__).with_name("wage_panel.csv")
PERSON, YEAR = "nr", "year"
COMPARISONS: dict[type[ast.cmpop], Callable[[float, float], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def evaluate(node: ast.expr, row: Row) -> float:
    """A condition's value for one row. Only names, numbers, comparisons, & and | are allowed."""
    if isinstance(node, ast.Name):
        return row[node.id]
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return float(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -evaluate(node.operand, row)
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in COMPARISONS:
        return COMPARISONS[type(node.ops[0])](evaluate(node.left, row), evaluate(node.comparators[0], row))
    if isinstance(node, ast.BoolOp):
        combine = all if isinstance(node.op, ast.And) else any
        return combine(evaluate(part, row) for part in node.values)
    raise ValueError("--keep may hold only variables, numbers, comparisons, & and |")


def load_sample(variables: Sequence[str], keep: str) -> list[Row]:
    """The rows that meet the condition and have every variable, without singletons."""
    with DATA.open(newline="", encoding="utf-8") as file:
        rows = [{name: float(cell or "nan") for name, cell in row.items()} for row in csv.DictReader(file)]
    # As in Stata, & and | bind less tightly than comparisons.
    condition = ast.parse(keep.replace("&", " and ").replace("|", " or ").strip() or "1", mode="eval").body
    rows = [row for row in rows if evaluate(condition, row) and not any(math.isnan(row[name]) for name in variables)]
    while True:
        people, years = Counter(row[PERSON] for row in rows), Counter(row[YEAR] for row in rows)
        kept = [row for row in rows if people[row[PERSON]] > 1 and years[row[YEAR]] > 1]
        if len(kept) == len(rows):
            return rows
        rows = kept


def sums_by(groups: Vector, values: Vector) -> dict[float, float]:
    sums: dict[float, float] = defaultdict(float)
    for group, value in zip(groups, values):
        sums[group] += value
    return sums


def demean(groups: Vector, values: Vector) -> Vector:
    sums, sizes = sums_by(groups, values), Counter(groups)
    return [value - sums[group] / sizes[group] for group, value in zip(groups, values)]


def dot(a: Vector, b: Vector) -> float:
    return math.fsum(map(operator.mul, a, b))


def partial_out(values: Vector, orthogonal: Sequence[Vector]) -> Vector:
    """The residual of `values` on columns that are orthogonal to each other."""
    for column in orthogonal:
        slope = dot(values, column) / dot(column, column)
        values = [value - slope * entry for value, entry in zip(values, column)]
    return values


def two_sided_p(t: float, degrees: int) -> float:
    """Student's t, by the power series of the incomplete beta function I(x; a, b)."""

    def incomplete_beta(x: float, a: float, b: float) -> float:
        if x <= 0:
            return 0.0
        if x > (a + 1) / (a + b + 2):  # The series converges quickly only below this.
            return 1 - incomplete_beta(1 - x, b, a)
        term, total, n = 1.0, 1.0, 0
        while term > 1e-17 * total:
            term *= x * (a + b + n) / (a + 1 + n)
            total, n = total + term, n + 1
        log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) * total / a

    return incomplete_beta(degrees / (degrees + t * t), degrees / 2, 0.5)


def orthogonalise(columns: Sequence[Vector]) -> list[Vector]:
    """What is new in each column, given those before it."""
    orthogonal: list[Vector] = []
    for column in columns:
        orthogonal.append(partial_out(column, orthogonal))
    return orthogonal


def estimate(outcome: str, regressors: Sequence[str], keep: str) -> tuple[list[dict[str, float]], dict[str, float]]:
    """Each regressor's coefficient, and the statistics of the whole model."""
    rows = load_sample([outcome, *regressors], keep)
    people, years = [row[PERSON] for row in rows], sorted({row[YEAR] for row in rows})
    n, g, t, k = len(rows), len(set(people)), len(years), len(regressors)
    if g < 2 or n - k - g - t + 1 < 1:
        raise ValueError(f"only {n} observations are left")

    # Demeaning absorbs the people. The years and the regressors are then partialled out, one after another.
    columns = {f"year {year:.0f}": [float(row[YEAR] == year) for row in rows] for year in years[1:]}
    named = [*columns.items(), *((name, [row[name] for row in rows]) for name in regressors)]
    orthogonal: list[Vector] = []
    for name, values in named:
        residual = partial_out(demean(people, values), orthogonal)
        if dot(residual, residual) <= 1e-18 * dot(values, values):
            raise ValueError(f"{name} is collinear with the fixed effects or the other variables")
        orthogonal.append(residual)
    y = [row[outcome] for row in rows]
    within = demean(people, y)
    errors = partial_out(within, orthogonal)

    # Each coefficient is the slope on what is new in its regressor, given all the others (Frisch-Waugh-Lovell).
    absorbed = [partial_out(demean(people, values), orthogonal[:-k]) for _, values in named[-k:]]
    terms = []
    for nth, own in enumerate(absorbed):
        x = partial_out(own, orthogonalise(absorbed[:nth] + absorbed[nth + 1 :]))
        beta = dot(x, within) / dot(x, x)
        scores = list(sums_by(people, list(map(operator.mul, x, errors))).values())
        se = math.sqrt(dot(scores, scores) * g / (g - 1) * (n - 1) / (n - k - t)) / dot(x, x)
        terms.append({"beta": beta, "se": se, "t": beta / se, "p": two_sided_p(beta / se, g - 1)})
    centred = demean([0.0] * n, y)
    adj_r2 = 1 - (dot(errors, errors) / (n - k - g - t + 1)) / (dot(centred, centred) / (n - 1))
    return terms, {"obs": n, "clusters": g, "adj_r2": adj_r2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outcome")
    parser.add_argument("regressor")
    parser.add_argument("--controls", nargs="*", default=[], help="names, separated by spaces")
    parser.add_argument("--keep", default="", help="the rows to keep, such as 'year != 1982'")
    arguments = parser.parse_args()
    regressors = [arguments.regressor, *" ".join(arguments.controls).split()]
    try:
        terms, statistics = estimate(arguments.outcome, regressors, arguments.keep)
    except KeyError as error:
        sys.exit(f"estimate.py: the data has no variable {error}")
    except (ValueError, SyntaxError) as error:
        sys.exit(f"estimate.py: {error}")
    numbers = {**terms[0], **statistics}
    if path := os.environ.get("DAWNBOARD_RESULT"):
        result = {
            "term": arguments.regressor,
            **numbers,
            "terms": [{"term": name, **term} for name, term in zip(regressors, terms)],
            "depvar": arguments.outcome,
            "absorbed": [PERSON, YEAR],
            "cluster": PERSON,
        }
        Path(path).write_text(json.dumps(result), encoding="utf-8")
    print("  ".join(f"{name} = {value:.7g}" for name, value in numbers.items()))


if __name__ == "__main__":
    main()

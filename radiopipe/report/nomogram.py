"""A linear model as a printed formula, and as points to add up."""

from dataclasses import dataclass

from radiopipe.report.study import Linear, Model

MOST_TERMS = 20  # past this, nobody can use a formula by hand


@dataclass
class Nomogram:
    """points = per_unit * (value - zero_at) for each input; log odds = base + per_point * total points."""

    zero_at: dict[str, float]
    per_unit: dict[str, float]
    base: float
    per_point: float


def printable(model: Model) -> Linear | None:
    """The model's terms, if it is linear and short enough to print."""
    return model.linear if model.linear and 0 < len(model.linear.terms) <= MOST_TERMS else None


def formula(linear: Linear) -> str:
    """The model in raw units, with every digit, in characters that can be pasted into a program."""
    terms = [
        f"  {'-' if term.coefficient < 0 else '+'} {abs(float(term.coefficient))!r} * {term.name}"
        for term in linear.terms
    ]
    return "\n".join([f"score = {float(linear.intercept)!r}", *terms, "probability = 1 / (1 + exp(-score))"])


def nomogram(linear: Linear) -> Nomogram:
    """The input whose training range moves the odds most spans 0 to 100 points."""
    per_point = max(abs(term.coefficient) * (term.high - term.low) for term in linear.terms) / 100 or 1.0
    zero_at = {term.name: term.low if term.coefficient >= 0 else term.high for term in linear.terms}
    base = linear.intercept + sum(term.coefficient * zero_at[term.name] for term in linear.terms)
    return Nomogram(
        zero_at, {term.name: term.coefficient / per_point for term in linear.terms}, base, per_point
    )

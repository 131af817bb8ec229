"""A report as a terminal shows it."""

import math

from twodoors.evaluation.estimates import Estimate
from twodoors.evaluation.report import Answer, Report

_LEFT_OUT = {"unsettled": "not yet settled", "earlier_slot_missing": "whose earlier slots are not in the log"}


def describe(report: Report) -> str:
    lines = [f"{report.rows:,} rows, {report.arms:,} arms. Mean reward per decision, with its 95% interval."]
    lines += [f"Left out: {count:,} rows {_LEFT_OUT[reason]}." for reason, count in report.left_out.items()]
    if report.without_reward:
        lines.append(f"{report.without_reward:,} rows have no reward. The means are over the others.")
    lines += ["", "logged policy", _line("observed", _figures(report.logged))]
    for answer in report.targets:
        lines += ["", answer.target, *_answer(answer)]
    return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)


def _answer(answer: Answer) -> list[str]:
    if answer.refusal:
        return [f"  The log cannot answer. {answer.refusal.message}"]
    estimates = {
        "doubly robust": answer.doubly_robust,
        "self-normalised": answer.self_normalised,
        "replay": answer.replay,
    }
    lines = [_line(name, _figures(estimate)) for name, estimate in estimates.items() if estimate]
    if answer.replay_refusal:
        lines.append(_line("replay", f"None. {answer.replay_refusal.message}"))
    lines.append(_line("effective sample", f"{answer.effective_sample_size:,.0f} rows"))
    return lines


def _figures(estimate: Estimate) -> str:
    width = estimate.upper - estimate.lower
    places = min(max(2 - math.floor(math.log10(width)), 0), 12) if width > 0 else 4
    return f"{estimate.value:.{places}f}  ({estimate.lower:.{places}f} to {estimate.upper:.{places}f})"


def _line(label: str, text: str) -> str:
    return f"  {label:<18}{text}"

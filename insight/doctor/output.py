"""The results, for people and for programs."""

from collections import Counter
from typing import Any

from insight.doctor.checks import Results
from insight.doctor.findings import Status
from insight.output.terminal import Styled, Table, Terminal

_STYLES = {Status.OK: "green", Status.WARNING: "yellow", Status.FAILED: "bold red", Status.SKIPPED: "dim"}
_OF_INSTALLED_PARTS = ("service-accounts", "webhook-replicas", "ca-bundle", "descheduler")


def tally(results: Results) -> Counter[Status]:
    return Counter(finding.status for findings in results.values() for finding in findings)


def summary(results: Results) -> str:
    counts = tally(results)
    text = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status]) + "."
    of_parts = [finding for check in _OF_INSTALLED_PARTS for finding in results[check]]
    if counts[Status.FAILED] or any(finding.status is not Status.SKIPPED for finding in of_parts):
        return text
    return f"{text} No installed component of Waterline was seen. `waterline top` and `waterline plan` need none."


def as_json(results: Results) -> dict[str, Any]:
    rows = [
        {"check": check, "status": finding.status, "message": finding.message, "mend": finding.mend}
        for check, findings in results.items()
        for finding in findings
    ]
    return {"healthy": not tally(results)[Status.FAILED], "summary": summary(results), "results": rows}


def show(results: Results, console: Terminal) -> None:
    rows = Table("CHECK", "RESULT", "DETAIL")
    for check, findings in results.items():
        for finding in findings:
            rows.add_row(check, Styled(finding.status, _STYLES[finding.status]), finding.message)
            if finding.mend:
                rows.add_row("", "", f"To fix: {finding.mend}")
    console.print(rows)
    console.print()
    console.print(summary(results))

"""A finding that another process wrote down."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from loadstone._report.model import Finding, Fix


def finding_from(fields: dict[str, Any]) -> Finding:
    """The inverse of `dataclasses.asdict`."""
    fixes = tuple(Fix(each["summary"], each["command"]) for each in fields["fixes"])
    return replace(Finding(**fields), evidence=tuple(fields["evidence"]), fixes=fixes)

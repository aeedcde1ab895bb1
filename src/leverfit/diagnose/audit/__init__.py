"""The verdict: every diagnosis run, weighed by the size of its effect, and put in words."""

from leverfit.diagnose.audit.finding import Finding
from leverfit.diagnose.audit.result import Audit, audit

__all__ = ["Audit", "Finding", "audit"]

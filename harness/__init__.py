"""Train, score and compare document-grounded dialogue systems."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.checking.check import check as check
    from harness.errors import HarnessError as HarnessError
    from harness.errors import InputError as InputError
    from harness.exports.dialdoc import export_dialdoc as export_dialdoc
    from harness.exports.results import export_results as export_results
    from harness.exports.results import merge_results as merge_results
    from harness.exports.trec import export_trec as export_trec
    from harness.human.export import export_sheets as export_sheets
    from harness.human.findings import import_sheets as import_sheets
    from harness.leaderboards.add import add_entries as add_entries
    from harness.leaderboards.build import build_leaderboard as build_leaderboard
    from harness.listing import available as available
    from harness.metrics.metric import Metric as Metric
    from harness.records import Context as Context
    from harness.records import Example as Example
    from harness.records import Hit as Hit
    from harness.records import Likelihood as Likelihood
    from harness.records import Passage as Passage
    from harness.records import Prediction as Prediction
    from harness.report.publish import write_report as write_report
    from harness.report.scores import Comparison as Comparison
    from harness.runs.chat import Chat as Chat
    from harness.runs.failures import SystemsFailed as SystemsFailed
    from harness.runs.gate import compare_systems as compare_systems
    from harness.runs.reproduce import reproduce as reproduce
    from harness.runs.run import run as run
    from harness.runs.score import score as score
    from harness.suites.inspection import data_stats as data_stats
    from harness.suites.inspection import load_suite as load_suite
    from harness.suites.overlaps import audit_data as audit_data
    from harness.suites.suite import Suite as Suite
    from harness.systems.system import System as System

# Imported on first use, so that the command starts at once.
_HOMES = {
    "checking.check": ("check",),
    "errors": ("HarnessError", "InputError"),
    "human.export": ("export_sheets",),
    "human.findings": ("import_sheets",),
    "leaderboards.add": ("add_entries",),
    "leaderboards.build": ("build_leaderboard",),
    "listing": ("available",),
    "metrics.metric": ("Metric",),
    "records": ("Context", "Example", "Hit", "Likelihood", "Passage", "Prediction"),
    "report.publish": ("write_report",),
    "report.scores": ("Comparison",),
    "runs.chat": ("Chat",),
    "runs.reproduce": ("reproduce",),
    "runs.failures": ("SystemsFailed",),
    "runs.gate": ("compare_systems",),
    "runs.run": ("run",),
    "runs.score": ("score",),
    "exports.dialdoc": ("export_dialdoc",),
    "exports.trec": ("export_trec",),
    "exports.results": ("export_results", "merge_results"),
    "suites.inspection": ("data_stats", "load_suite"),
    "suites.overlaps": ("audit_data",),
    "suites.suite": ("Suite",),
    "systems.system": ("System",),
}

if not TYPE_CHECKING:
    __all__ = [name for names in _HOMES.values() for name in names]

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"harness.{module}"), name)
        raise AttributeError(f"module 'harness' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

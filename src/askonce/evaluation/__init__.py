"""Measuring the cache on your own questions, and setting it from what that shows."""

from askonce.evaluation.calibration import Calibration, calibrate
from askonce.evaluation.pairs import read_pairs
from askonce.evaluation.question_log import LoggedQuestion, read_log
from askonce.evaluation.replay import Replay, replay
from askonce.evaluation.report import html_report, replay_report
from askonce.results import LabelledPair
from askonce.semantic.matcher import Setting

__all__ = [
    "Calibration",
    "LabelledPair",
    "LoggedQuestion",
    "Replay",
    "Setting",
    "calibrate",
    "html_report",
    "read_log",
    "read_pairs",
    "replay",
    "replay_report",
]

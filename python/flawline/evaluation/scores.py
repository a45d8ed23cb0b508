"""Counts of right and wrong answers, and their plots."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f}%"


@dataclass(frozen=True)
class Question:
    """One yes-or-no question, asked of many samples."""

    truth: np.ndarray
    answer: np.ndarray
    score: np.ndarray  # higher is more surely yes

    def figures(self) -> dict[str, Any]:
        truth, answer = self.truth, self.answer
        recall = _share((truth & answer).sum(), truth.sum())
        false_alarms = _share((~truth & answer).sum(), (~truth).sum())
        balanced = (
            None if recall is None or false_alarms is None else (recall + 1 - false_alarms) / 2
        )
        return {
            "positives": int(truth.sum()),
            "accuracy": _share((truth == answer).sum(), len(truth)),
            "balanced_accuracy": balanced,
            "precision": _share((truth & answer).sum(), answer.sum()),
            "recall": recall,
            "false_alarm_rate": false_alarms,
        }


@dataclass(frozen=True)
class Evaluation:
    questions: dict[str, Question]
    shares: dict[str, float | None] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        categories = {name: question.figures() for name, question in self.questions.items()}
        return {"categories": categories, **self.shares, **self.numbers}

    def table(self) -> str:
        width = max(map(len, self.questions))
        heads = ("positives", "accuracy", "balanced", "precision", "recall", "false alarms")
        lines = [" " * width + "".join(f"{head:>14}" for head in heads)]
        for name, question in self.questions.items():
            positives, *shares = question.figures().values()
            cells = [positives, *map(_percent, shares)]
            lines.append(f"{name:<{width}}" + "".join(f"{cell:>14}" for cell in cells))
        lines += [f"{name}: {_percent(share)}" for name, share in self.shares.items()]
        return "\n".join(lines + [f"{name}: {value:.4g}" for name, value in self.numbers.items()])

    def plot_png(self) -> bytes:
        """Precision and recall at the threshold, beside the ROC curves."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure
        from sklearn.metrics import roc_curve

        with rc_context({"text.parse_math": False}):  # users name the categories
            figure = Figure(figsize=(11, 4.8), layout="constrained")
            bars, curves = figure.subplots(1, 2)
            places = np.arange(len(self.questions))
            for shift, measure in ((-0.2, "precision"), (0.2, "recall")):
                values = [question.figures()[measure] or 0 for question in self.questions.values()]
                bars.barh(places + shift, values, 0.4, label=measure)
            bars.set_yticks(places, list(self.questions))
            bars.set(xlim=(0, 1), ylim=(len(places) - 0.5, -0.5))
            bars.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
            for k, (name, question) in enumerate(self.questions.items()):
                if question.truth.any() and not question.truth.all():
                    alarms, detections, _ = roc_curve(question.truth, question.score)
                    curves.plot(alarms, detections, "-" if k < 10 else "--", label=name)
            curves.set(xlabel="false-alarm rate", ylabel="detection rate", ylim=(0, 1.01))
            if curves.lines:
                curves.legend(loc="lower right", fontsize="small")
            figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
        return picture.getvalue()

lazy from sklearn.metrics import average_precision_score, roc_auc_score

import nlbench


class Detection(nlbench.Evaluation):
    """How well a method finds the wrong training labels: AUROC and average precision."""

    name, version = "detection", 1
    metric = "auroc"
    metrics = {
        "auroc": nlbench.Metric("AUROC", "%"),
        "average_precision": nlbench.Metric("AP", "%"),
    }

    def score(
        self, fitted: nlbench.Fitted, truth: nlbench.Truth, context: nlbench.Context
    ) -> dict[str, float]:
        if truth.wrong.all() or not truth.wrong.any():
            raise nlbench.Unsupported("detection needs both wrong and correct training labels")
        return {
            f"{name}{suffix}": float(metric(truth.wrong, predictions.suspicion))
            for name, metric in (
                ("auroc", roc_auc_score),
                ("average_precision", average_precision_score),
            )
            for suffix, predictions in (("", fitted.last), ("_early_stopped", fitted.early_stopped))
        }

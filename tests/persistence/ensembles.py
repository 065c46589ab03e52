"""A plugin whose stored state holds scikit-learn's trees in several kinds of container."""

import numpy as np
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nlbench


class Ensembles(nlbench.StandaloneMethod):
    name = "ensembles"

    def fit(self, data):
        estimators = [
            ensemble.GradientBoostingClassifier(n_estimators=1, max_depth=2),
            ensemble.AdaBoostClassifier(n_estimators=2),
            make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(1, max_depth=3)),
        ]
        self.estimators = [each.fit(data.train.inputs, data.train.labels) for each in estimators]

    def predict(self, inputs):
        return np.mean([each.predict_proba(inputs) for each in self.estimators], axis=0)

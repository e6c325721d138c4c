"""How the crop changes what ResNet18's features know on breast_usg. python -m benchmarks.embedding_crops"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import radiopipe
from benchmarks.timing import DATA, print_table

CROPS = ("masked", "box", "whole")

if __name__ == "__main__":
    providers = {crop: {"type": "embedding", "crop": crop} for crop in CROPS}
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "features.csv")
        radiopipe.extract(
            DATA / "cohorts" / "breast_usg" / "manifest.csv", path, {"providers": providers}, jobs=1
        )
        table = pd.read_csv(path)
    ridge = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    rows = []
    for crop in CROPS:
        areas = cross_val_score(
            ridge, table.filter(regex=f"^{crop}\\."), table["label"], cv=folds, scoring="roc_auc"
        )
        rows.append([crop, float(areas.mean())])
    print_table(["Crop", "Cross-validated AUC"], rows)

"""scikit-learn estimators, their search, and the model file."""

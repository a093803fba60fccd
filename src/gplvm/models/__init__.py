"""The scikit-learn estimators. Each validates, starts, optimises and stores."""

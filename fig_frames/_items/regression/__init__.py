"""The formula, the design matrices and the solver of ``fit_regression``."""

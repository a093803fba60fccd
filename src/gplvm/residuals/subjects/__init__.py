"""Repeated measures: what a subject's other rows say about each of its rows. See docs/methods/repeated-measures.md.

The coded rows of a subject are a multivariate Gaussian process over time, about a trend that all subjects share. Its
predictions are stacked with those that a table's ensemble makes from each row alone. These terms are used throughout:

- A visit is a row, with its subject and its time.
- A component is one of K kernels over time. Each has its own covariance between the columns.
- A window is as many of a subject's rows as one Cholesky factor can serve. For most subjects that is all of them.
"""

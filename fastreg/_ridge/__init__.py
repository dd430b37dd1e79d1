"""Floor 5: ridge regression on LAPACK.

A well-conditioned problem is solved on the smaller of XᵀX and XXᵀ: one fit by Cholesky, a path by
eigenvectors. Any other takes a QR of the rows, then an SVD that keeps the digits of small columns.
A column's dependence is judged against its own norm, so units do not change the rank.

One fit on large sparse X tries conjugate gradients for as long as factorising would take. Where no
Gram matrix fits they run to the end, or LSMR does near alpha = 0.

`RidgeCV` with a few penalties takes a Cholesky factor for each, where X is wide or its columns
differ greatly in scale. With `cv`, each fold is factorised once, or on large sparse X solved for
all penalties by multi-shift conjugate gradients.

Tall dense X is read in blocks and never copied. Sparse X is made dense only in blocks, or in as
many columns as it has rows. Unpenalised columns of wide or iterated data are held dense, as are the
principal directions that `posterior`, `bias_variance` and `pcr_path` need.
"""

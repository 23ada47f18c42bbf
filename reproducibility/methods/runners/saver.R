# SAVER's defaults. Its estimates are for a cell of the mean size, so each cell gets its own size back.

impute <- function(counts) {
  sizes <- colSums(counts) / mean(colSums(counts))
  sparse <- Matrix::Matrix(counts, sparse = TRUE)  # under R 4.2 and later, SAVER fails on a plain matrix
  sweep(SAVER::saver(sparse, estimates.only = TRUE), 2, sizes, "*")
}

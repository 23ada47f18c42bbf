# DrImpute's defaults on the logarithms of counts divided by their cell's mean, as in its vignette; both are undone.

impute <- function(counts) {
  sizes <- colMeans(counts)
  logged <- log1p(sweep(counts, 2, sizes, "/"))
  sweep(expm1(DrImpute::DrImpute(logged)), 2, sizes, "*")
}

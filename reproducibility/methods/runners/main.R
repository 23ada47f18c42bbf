# Call an R runner on `counts.bin` of the current folder, and write `values.bin`. Both hold float32, by cell.

main <- function(runner, cells, genes, seed, settings) {
  shape <- as.numeric(c(genes, cells))
  labels <- list(paste0("gene", seq_len(shape[1])), paste0("cell", seq_len(shape[2])))
  counts <- array(readBin("counts.bin", "double", prod(shape), size = 4), shape, labels)
  source(runner, local = TRUE)
  set.seed(as.integer(seed))
  values <- impute(counts)
  output <- file("values.bin", "wb")
  on.exit(close(output))
  for (cell in seq_len(ncol(values))) writeBin(as.double(values[, cell]), output, size = 4)
}

tryCatch(do.call(main, as.list(commandArgs(trailingOnly = TRUE))), error = function(error) {
  message("\n", gsub("\\s+", " ", conditionMessage(error)))  # the last line is the one that is reported
  quit(status = 1)
})

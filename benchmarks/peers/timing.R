# Read a problem from the folder that is the first argument, and time calls as timing.py does.
suppressMessages(library(Matrix))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
read <- function(name, type = "double") readBin(name, type, file.size(name) / 4)

y <- read("y")
alphas <- read("alphas")
if (file.exists("rows")) {
  starts <- read("starts", "integer")
  X <- sparseMatrix(i = read("rows", "integer"), p = starts, x = read("values"),
                    dims = c(length(y), length(starts) - 1), index1 = FALSE)
} else {
  X <- matrix(read("values"), nrow = length(y))
}

# Writes the median seconds of fit(), and figures(its answer).
report <- function(fit, figures) {
  answer <- NULL
  seconds <- function() {
    start <- Sys.time()
    answer <<- suppressWarnings(fit())
    as.numeric(Sys.time() - start, units = "secs")
  }
  times <- seconds()
  if (times <= 3) {
    times <- c()
    while (length(times) < 3 || sum(times) < 1.5) times <- c(times, seconds())
  }
  writeBin(median(times), "seconds")
  writeBin(as.vector(figures(answer)), "answer")
}

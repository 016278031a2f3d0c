# Time glmnet, or cv.glmnet, as timing.py times Python. Arguments: folder, l1_ratio, folds.
suppressMessages({ library(glmnet); library(Matrix) })
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
l1_ratio <- as.numeric(arguments[2])
folds <- as.integer(arguments[3])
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

fit <- function() {
  if (folds == 0) {
    glmnet(X, y, alpha = l1_ratio, lambda = alphas, intercept = FALSE, standardize = FALSE)
  } else {
    cv.glmnet(X, y, alpha = l1_ratio, lambda = alphas, intercept = FALSE, standardize = FALSE,
              foldid = seq_along(y) %% folds + 1)$glmnet.fit
  }
}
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
writeBin(as.vector(as.matrix(answer$beta)), "coefs")

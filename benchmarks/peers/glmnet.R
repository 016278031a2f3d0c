# Time glmnet, or cv.glmnet. Arguments: folder, l1_ratio, folds.
suppressMessages(library(glmnet))
source("benchmarks/peers/timing.R")
l1_ratio <- as.numeric(arguments[2])
folds <- as.integer(arguments[3])

report(function() {
  if (folds == 0) {
    glmnet(X, y, alpha = l1_ratio, lambda = alphas, intercept = FALSE, standardize = FALSE)
  } else {
    cv.glmnet(X, y, alpha = l1_ratio, lambda = alphas, intercept = FALSE, standardize = FALSE,
              foldid = seq_along(y) %% folds + 1)$glmnet.fit
  }
}, function(answer) as.matrix(answer$beta))

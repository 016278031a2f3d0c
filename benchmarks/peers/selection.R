# Time leaps or lars, and give the RSS of each step. Arguments: folder, method, largest size.
suppressMessages({ library(leaps); library(lars) })
source("benchmarks/peers/timing.R")

if (arguments[2] == "lar") {
  report(function() lars(X, y, type = "lar", normalize = FALSE, use.Gram = ncol(X) <= nrow(X)),
         function(answer) answer$RSS)
} else {
  report(function() regsubsets(X, y, nvmax = as.integer(arguments[3]), method = arguments[2],
                               really.big = TRUE),
         function(answer) answer$ress[, 1])
}

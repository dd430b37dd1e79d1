# Serve glmnet 5.0 or later, by the protocol that worker.py describes.

suppressMessages(library(glmnet))
stopifnot(packageVersion("glmnet") >= "5.0")
glmnet.control(fdev = 0, devmax = 1, maxit = 1e9) # never end a path early

BURST_SECONDS <- 0.05

read_problem <- function(folder) {
  read <- function(name) {
    file <- file.path(folder, name)
    readBin(file, "double", file.size(file) / 8)
  }
  y <- read("y")
  X <- if (file.exists(file.path(folder, "X"))) {
    matrix(read("X"), nrow = length(y))
  } else {
    indptr <- read("indptr")
    sparseMatrix(
      i = read("indices"), p = indptr, x = read("data"),
      dims = c(length(y), length(indptr) - 1), index1 = FALSE
    )
  }
  # glmnet scales y, which divides the L2 term by y's root mean square. Undo that.
  l1 <- read("l1_ratio")
  l2 <- (1 - l1) * sqrt(mean(y^2))
  list(X = X, y = y, lambda = read("alphas") * (l1 + l2), alpha = l1 / (l1 + l2))
}

reply <- function(value) {
  cat(format(value), "\n", sep = "")
  flush(stdout())
}

requests <- file("stdin", "r")
reply(packageVersion("glmnet"))
while (length(line <- readLines(requests, 1))) {
  words <- strsplit(line, "\t")[[1]]
  reply(switch(words[1],
    load = {
      problem <- read_problem(words[2])
      "ok"
    },
    solve = {
      glmnet.control(thresh = as.numeric(words[3]))
      type <- if (words[2] == "naive") "naive" else "covariance"
      times <- c()
      while (sum(times) < BURST_SECONDS) {
        start <- Sys.time()
        fit <- glmnet(
          problem$X, problem$y,
          alpha = problem$alpha, lambda = problem$lambda,
          standardize = FALSE, intercept = FALSE, type.gaussian = type
        )
        times <- c(times, as.numeric(Sys.time()) - as.numeric(start))
      }
      min(times)
    },
    save = {
      writeBin(as.vector(fit$beta), words[2])
      "ok"
    }
  ))
}

# Writes data.csv and recorded.json: R's columns and estimates for many formulas. Run in this folder.
invisible(Sys.setlocale("LC_COLLATE", "C"))
set.seed(1)
n <- 72
data <- data.frame(
  a = sample(c("p", "q", "R"), n, TRUE), b = sample(c("u", "v"), n, TRUE), k = sample(c(2, 10, 33), n, TRUE),
  x = round(runif(n, 1, 5), 2), z = round(rnorm(n), 2), y = round(rnorm(n), 2))
data$y[5] <- NA
write.csv(data, "data.csv", row.names = FALSE, quote = FALSE)

atoms <- c("a", "b", "factor(k)", "x", "z", "log(x)", "poly(x, 2)")
term <- function(depth) {
  if (depth == 0 || runif(1) < 0.25) return(sample(atoms, 1))
  sign <- sample(c(" + ", " + ", ":", " * ", "/", " - "), 1)
  if (sign == " - ") return(paste0("(a * x * ", term(depth - 1), sign, sample(atoms, 1), ")"))
  paste0("(", term(depth - 1), sign, term(depth - 1), ")", if (runif(1) < 0.15) "^2")
}
formulas <- c(
  "y ~ .", "y ~ . - k", "y ~ .^2", "y ~ 1", "y ~ -1 + x", "y ~ x - 1 + 1", "y ~ 0 + a + b", "y ~ a:b",
  "y ~ 0 + x:a + b", "y ~ z:x + a:x", "y ~ (a + b + x)^3 - a:b", "y ~ a/x",
  "log(x) ~ . - a", "y ~ poly(x, 4)", "y ~ poly(z, 3, raw = TRUE)", "y ~ I(-x^2) + I(2^-z) + I(z/x^2 * 3 - 1)",
  "y ~ sqrt(abs(z)) + log2(x) + exp(z) + sin(x) + cos(x) + log1p(x)", "I(y/x) ~ log10(x)",
  replicate(70, paste0("y ~ ", sample(c("", "", "0 + "), 1), term(2), " + ", term(1))))
lines <- sapply(formulas, function(formula) {
  fit <- lm(as.formula(formula), data)
  jsonlite::toJSON(list(formula = jsonlite::unbox(formula), terms = names(coef(fit)), coef = unname(coef(fit))),
                   digits = I(11), na = "null")
})
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "recorded.json")

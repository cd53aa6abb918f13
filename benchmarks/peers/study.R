# Prints the figures of programs/study.py for the pooled rows, each on a line after its path.
library(survival)
d <- read.csv(commandArgs(TRUE)[1])
d$group <- factor(d$group)
say <- function(path, x) cat(path, sprintf("%.17g", as.numeric(x)), "\n")

say_fit <- function(name, fit) {
  table <- summary(fit)$coefficients
  say(paste0(name, ".coefficients"), coef(fit))
  say(paste0(name, ".standard_errors"), sqrt(diag(vcov(fit))))
  say(paste0(name, ".p_values"), table[, ncol(table)])
}
cox <- function(name, terms, ...) {
  control <- coxph.control(eps = 1e-12, toler.chol = 1e-13)
  fit <- coxph(update(Surv(time, event) ~ age + count + group, terms), d, control = control, ...)
  say_fit(name, fit)
  say(paste0(name, ".log_likelihood"), fit$loglik[2])
  say(paste0(name, ".ratio_lower"), summary(fit)$conf.int[, 3])
  say(paste0(name, ".rows"), fit$n)
}
cox("efron", ~.)
cox("breslow", ~., ties = "breslow")
cox("sites", ~ . + strata(site))
cox("strata", ~ . + strata(flag))

model <- function(name, formula, family) {
  # A second fit starts at the first one's end, so that its errors are those of the final weights.
  control <- glm.control(1e-15, 100)
  fit <- glm(formula, family, d, control = control)
  for (i in 1:5) fit <- glm(formula, family, d, start = coef(fit), control = control)
  say_fit(name, fit)
  say(paste0(name, ".deviance"), deviance(fit))
}
model("binomial", event ~ age + count + group, binomial())
model("poisson", event ~ age + count + group + offset(log(time)), poisson())
model("gaussian", time ~ age + count + group, gaussian())
model("gamma", time ~ age + count + group, Gamma("log"))

curves <- survfit(Surv(time, event) ~ group, d)
at <- summary(curves, times = sort(unique(d$time[!is.na(d$group)])), extend = TRUE)
say("curves.at_risk", at$n.risk)
say("curves.survival", at$surv)
say("curves.lower", at$lower)
say("curves.upper", at$upper)
medians <- summary(curves)$table
say("curves.median", medians[, "median"])
say("curves.median_lower", medians[, "0.95LCL"])
say("curves.median_upper", medians[, "0.95UCL"])
test <- survdiff(Surv(time, event) ~ group, d)
say("log_rank.statistic", test$chisq)
say("log_rank.p_value", test$pvalue)

tests <- list(welch = t.test(age ~ flag, d), pearson = chisq.test(d$group, d$flag, correct = FALSE))
for (name in names(tests)) {
  say(paste0(name, ".statistic"), tests[[name]]$statistic)
  say(paste0(name, ".df"), tests[[name]]$parameter)
  say(paste0(name, ".p_value"), tests[[name]]$p.value)
}
say("one.variables.age.p_value", oneway.test(age ~ group, d)$p.value)
say("one.variables.count.p_value", kruskal.test(count ~ group, d)$p.value)
say("auc", concordance(event ~ age, d)$concordance)

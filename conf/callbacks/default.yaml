defaults:
  - paper

metrics:
  names: [pearson, pas, soft_f1, brier, nll, auroc, aurc, augrc, prr, aupr, coverage_at_1pct]

defaults:
  - paper

metrics:
  names: [pearson, pas, soft_f1, brier, auroc, aurc, coverage_at_1pct]

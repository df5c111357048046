# Every run behind Tables 1 to 3 and Figures 1 and 2 of the confidence paper.
defaults:
  - confidence

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: clinc150,clinc150_domain,banking77,snips_asr,hwu64
      seed: 0,1,2

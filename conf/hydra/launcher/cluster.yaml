# A sweep's jobs as a Slurm job array.
defaults:
  - submitit_slurm

timeout_min: 240
cpus_per_task: 2
array_parallelism: 64

# @package _global_
executor:
  _target_: secondguess.training.slurm.Slurm
  workers: 64 # array tasks at a time
  partition: null
  account: null
  qos: null
  constraint: null # for any of these four, null leaves it to an SBATCH_ variable or to the site
  minutes: 240 # for each member
  memory_gb: null
  poll_seconds: 5

trainer:
  accelerator: cpu # cuda asks for trainer.processes GPUs for each member

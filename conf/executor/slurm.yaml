# @package _global_
executor:
  _target_: secondguess.training.slurm.Slurm
  workers: 64 # array tasks at a time
  partition: null
  account: null
  minutes: 240 # for each member
  memory_gb: null
  poll_seconds: 5

trainer:
  accelerator: cpu # cuda asks for trainer.processes GPUs for each member

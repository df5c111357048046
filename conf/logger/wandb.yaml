_target_: secondguess.experiment.tracking.Wandb
project: secondguess
entity: null
online: false # true uploads, and needs `wandb login` or WANDB_API_KEY beforehand

_target_: secondguess.training.executors.Local
workers: null # one for each GPU, or as many as keep the cores busy

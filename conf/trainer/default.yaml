max_epochs: ${oc.select:tuned.max_epochs,10}
patience: 4 # epochs without a better dev score; null trains to the end and keeps the last weights
monitor: accuracy # or loss
batch_size: 64 # null suits it to the number of rows
largest_batch: 256 # the most rows that batch_size=null gives
learning_rate: ${oc.select:tuned.learning_rate,0.008}
warmup: 0.0 # the share of the steps over which the rate rises from zero
anneal: true # the rate falls to zero over the second half of the epochs
weight_decay: ${oc.select:tuned.weight_decay,0.05}
clip: 1.0
precision: float32 # or bfloat16, as mixed precision; auto takes that on a CPU with instructions for it
accelerator: auto # cpu or cuda
threads: 1 # for each member; another count gives other rounding, and so other weights
processes: 1 # above 1, DDP shares each batch among them

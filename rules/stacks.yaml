# What a Python process is doing, by its stack. Each pattern is a regular expression, which is
# searched for in a frame written as `path:function`.

# A process has no work of its own if one of these matches its innermost frame outside the standard
# library, or a frame inside that. It is a launcher, or a worker between two tasks, and is left out.
idle:
  - /multiprocessing/(resource_tracker|forkserver)\.py:main
  - /torch/distributed/elastic/(agent/|multiprocessing/api)
  - /torch/multiprocessing/spawn\.py:.*join
  - /torch/utils/data/_utils/worker\.py:_worker_loop
  - /torch/_inductor/compile_worker/
  - /accelerate/commands/launch\.py
  - /deepspeed/launcher/
  - /ray/_private/(log_monitor|runtime_env/|worker\.py:.*main_loop)
  - /ray/(autoscaler|dashboard|scripts)/
  - /wandb/sdk/service/

# A process that waits for others is not the one at fault. The first row that matches any frame
# inside the user's own code applies. `words` follow "waits", and {} is that frame's function.
waits:
  - {frame: '/torch/autograd/__init__\.py:backward', words: in backward, for: ranks}
  - {frame: '/torch/distributed/distributed_c10d\.py', words: 'in {}', for: ranks}
  - {frame: '/torch/distributed/(rendezvous\.py|elastic/rendezvous/)', words: for other ranks to start, for: ranks}
  - {frame: '/torch/nn/parallel/distributed\.py:.*_(pre_forward|sync_)', words: 'in {}', for: ranks}
  - {frame: '/torch/cuda/.*synchronize', words: 'in {}', for: ranks}
  - {frame: '/(deepspeed/comm|horovod)/', words: 'in {}', for: ranks}
  - {frame: '/ray/_private/worker\.py:(get|wait)$', words: for Ray's workers, for: workers}
  - {frame: '/torch/utils/data/dataloader\.py:.*_get_data', words: for data, for: workers}
  - {frame: '/(subprocess|multiprocess(ing)?/(pool|popen_fork))\.py', words: for a child process, for: workers}

data_loader: /torch/utils/data/_utils/worker\.py

# Why jobs die. An error has the cause of the first entry that fits it, and the entries under
# `causes` in your rules file come before these. docs/tuning.md explains the keys.
#
# An entry also fits an error that has its `name` as `why`, in messages.yaml or trainers.yaml.
# Of a job's errors, the one with the greatest weight is the cause. From the greatest:
#   decisive  Nothing else explains it.
#   root      Other errors follow from it.
#   signal    The process had no say, so any exception is that of a rank that outlived it.
#   error     An ordinary exception. The first is the cause.
#   vague     Something went wrong, and another line may say what.
#   echo      It passes on the error of another process.
#   peer      Another process has gone.
#   launcher  The job has ended.
#   harmless  It is no error at all.
causes:
  # These quote another error, or guess at it, so their words do not count.
  - name: wrapped
    pattern:
      - 'RayTaskError|ProcessRaisedException|Error: Caught \w+ in |CheckpointException'
      - '|See root cause above'
    weight: echo
    kind: code
    restart: once
    says: died of an exception ({})
    advice: [The error that it passes on was not recognised. Read the lines around this one.]
  - name: worker_died
    pattern:
      - 'RayActorError|Actor(?:Died|Unavailable)Error|WorkerCrashedError|BrokenProcessPool'
      - '|EngineDeadError|NodeDiedError|OwnerDiedError|ObjectLostError|ObjectReconstructionFailed'
    weight: echo
    kind: peer
    restart: once
    says: lost a worker ({})
    advice: ["Read the worker's own log, and check whether its host ran out of memory (`dmesg`)."]
  - name: queue_closed
    pattern: BrokenPipeError
    raised_in: 'multiprocessing/connection\.py:_send<.*queues\.py:_feed'
    weight: harmless

  # Schedulers
  - name: time_limit
    weight: error
    kind: time_limit
    restart: 'yes'
    whole_job: true
    says: hit its time limit
    advice:
      - Ask for more time, or have the job requeue itself, with a checkpoint shortly before the limit.
  - name: node_failure
    weight: root
    kind: hardware
    restart: 'yes'
    whole_job: true
    says: lost a node
    advice: ["Exclude the failed node, and report it to the cluster's operators."]
  - name: held
    weight: root
    kind: environment
    restart: 'no'
    says: is held in Slurm's queue
    advice:
      - It will not start by itself. Read its `Reason` in `scontrol show job`, then run `scontrol release` on it.
  - name: restarts
    weight: root
    restart: 'no'
    says: 'is in a crash loop: it keeps being restarted, and gets no further'
    advice:
      - It has stopped three times with no word. Check whether it is killed for its memory (`dmesg`, `sacct` or `kubectl describe pod`).
  - name: hangup
    pattern: '^SIGHUP$'
    weight: root
    kind: environment
    restart: 'yes'
    whole_job: true
    says: lost its terminal (SIGHUP)
    advice:
      - Start the job under `tmux`, `setsid` or a scheduler. `nohup` does not protect torchrun, which handles SIGHUP itself.

  # Hardware
  - name: hardware
    has: [gpu is lost, unable to determine the device handle, gpu requires reset]
    pattern:
      - 'uncorrectable|(?-i:\bECC error)|NVLink error|fallen off the bus|GPU Hang'
      - '|\bXid\b.{0,40}[:=] ?(?:48|54|6[24]|7[49]|9[45]|109|119|120|136|14\d|15[0568])\b'
    weight: decisive
    kind: hardware
    restart: elsewhere
    says: died of bad hardware ({})
    advice:
      - Exclude the node, and report it to the cluster's operators with the output of `nvidia-smi -q` and the Xid lines of `dmesg`.
  - name: fabric
    has: [system not yet initialized, failed to bind nvlink sharp]
    weight: error
    kind: hardware
    restart: elsewhere
    says: found the GPUs' fabric not ready ({})
    advice: ["Exclude the node, and have its operators check `nvidia-fabricmanager`."]
  - name: gpu_failed
    has: invalid access of peer gpu memory
    pattern:
      - 'CUDA.{0,12}(?:error|failure).{0,20}unknown|CUDA unknown error'
      - '|launch timed out and was terminated'
    weight: error
    kind: hardware
    restart: once
    says: died of a GPU that stopped working ({})
    advice:
      - Look for Xid lines in the `dmesg` of its node. If there are any, or if it recurs there, exclude the node.

  # Memory and disks. Shared memory comes first, since its errors may say "No space left".
  - &shared_memory
    name: shared_memory
    has:
      - out of shared memory
      - insufficient shared memory
      - unable to allocate shared memory
      - while creating shared memory segment
      - while attaching to shared memory segment
      - failed to extend /dev/shm
    pattern: 'unable to (?:write to|open|resize).{0,30}</torch_|(?:space|mmap|alloc).*/dev/shm'
    weight: decisive
    kind: host_memory
    restart: 'no'
    says: ran out of shared memory
    advice:
      - Give the job a larger `/dev/shm` (`--shm-size` or `--ipc=host` in Docker, an `emptyDir` in memory in Kubernetes).
      - Use fewer data loader workers, and remove what dead jobs left in `/dev/shm`.
  - <<: *shared_memory
    has: []
    weight: root
    pattern: No space left on device
    raised_in: '^[^<]*multiprocessing/(?:synchronize|shared_memory|heap)\.py'
  - name: host_memory
    has:
      - 'out of memory: killed process'
      - node running low on memory
      - node ran out of memory
      - killed due to memory pressure
    pattern:
      - 'DefaultCPUAllocator|^(?!.*ibv_).*can(?:no|.)t allocate memory|bad_alloc'
      - '|(?-i:\b_?(?:Array|Arrow)?MemoryError)|ObjectStoreFullError'
      - '|ray\..{0,30}OutOfMemoryError|OOM when allocating.*allocator cpu|paging file is too small'
    weight: root
    kind: host_memory
    restart: 'no'
    says: ran out of host memory (RAM)
    advice:
      - Ask for more RAM (`--mem` in Slurm, the memory limit in Kubernetes), or use fewer data loader workers and less offloading.
      - If it ran well for long, look for what grows with each step, or peaks when a checkpoint is saved.
  - name: gpu_in_use
    has: [is less than desired gpu memory utilization, is/are busy or unavailable]
    pattern: devices are busy or unavailable
    weight: root
    kind: gpu_memory
    restart: once
    says: found its GPU in use
    advice: ['End what still holds the GPU (`nvidia-smi`), such as the rest of an earlier job.']
  - name: gpu_memory
    has:
      - cuda out of memory
      - hip out of memory
      - "'out of memory'"
      - cuda_error_out_of_memory
      - failed to cuda calloc
      - no available memory for the cache blocks
    pattern:
      - 'out of memory|OutOfMemoryError|\bOOM when|Resource_?Exhausted|_ALLOC_FAILED'
      - '|ErrorMemoryAllocation|larger than the available KV cache'
    weight: root
    kind: gpu_memory
    restart: 'no'
    says: ran out of GPU memory
    advice:
      - Use a smaller micro-batch or shorter sequences, and check that nothing else holds memory on the device.
      - If much memory is reserved but unallocated, turn on expandable segments (`PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`).
  - name: disk_full
    has: [no space left on device, disk quota exceeded]
    pattern: 'not enough (?:free )?(?:disk )?space|disk is full|File too large|StorageFull'
    weight: root
    kind: disk
    restart: 'no'
    says: ran out of disk space
    advice: &free_space
      - Free space or quota where the job writes (`df -h`, `df -i`), and keep fewer checkpoints. The last one may be incomplete.
  - name: write_failed
    pattern: 'PytorchStreamWriter failed writing|inline_container.{0,20}unexpected pos|iostream error'
    weight: root
    kind: disk
    restart: 'no'
    says: could not write a checkpoint (most often, the disk is full)
    advice: *free_space
  - name: file_system
    has: [stale file handle, cannot send after transport endpoint shutdown]
    pattern:
      - 'Input/output error|Remote I/O error|Read-only file system'
      - '|Errno 107\] Transport endpoint is not connected: '
    weight: error
    kind: disk
    restart: once
    says: lost its file system ({})
    advice: ['Check the mount on that node, and `dmesg` there for NFS or Lustre errors.']

  # Signals
  - name: bus_error
    pattern: 'bus error|SIGBUS'
    weight: root
    kind: host_memory
    restart: 'no'
    says: died of a bus error (SIGBUS, most often for lack of shared memory)
    advice:
      - Give the job a larger `/dev/shm` (`--shm-size`), or use fewer data loader workers.
      - If it maps files into memory, check that none was changed or lost under it.
  - name: segfault
    pattern: 'segmentation fault|SIGSEGV'
    weight: signal
    kind: code
    restart: once
    says: died of a segmentation fault (SIGSEGV)
    advice: &native
      - Set `PYTHONFAULTHANDLER=1` to see which call failed, and check that compiled extensions match the framework and the driver.
  - name: sigkill
    pattern: 'SIGKILL(?!_)|(?:^|: |\d |\(|\])(?-i:Killed)\b(?! by)'
    weight: signal
    kind: host_memory
    restart: once
    says: was killed (SIGKILL, most often for lack of host memory)
    advice:
      - Check whether the host ran out of memory (`dmesg`, `sacct` or `kubectl describe pod`), or someone killed the job.
      - If it was memory, ask for more RAM, or use fewer data loader workers and less offloading.

  # The network
  - name: link
    has:
      - got completion from peer
      - got completion with error
      - 'async event : port error'
      - 'async error event: port error'
      - async fatal event
      - transport retry count exceeded
      - net/ofi request
      - call to ibv_
    pattern: '(?-i:NET/IB).*(?:error|fail)|IBV_WC_'
    weight: error
    kind: network
    restart: once
    says: died of a network fault ({})
    advice:
      - Check the link and its error counters on that host and its peer (`ibstat`, `perfquery`), and that the peer's job did not die first.
      - If it recurs, exclude the node.
  - name: no_route
    has: [no socket interface found, no route to host, network is unreachable, socketstartconnect]
    pattern: 'socketPollConnect|connectFullMesh failed'
    weight: error
    kind: network
    restart: once
    says: could not reach another machine ({})
    advice: ['Check the firewall, and the interface in `NCCL_SOCKET_IFNAME` or `GLOO_SOCKET_IFNAME`.']
  - name: port_taken
    pattern: 'EADDRINUSE|address already in use'
    weight: error
    kind: environment
    restart: once
    says: found its port taken
    advice: ['Use another port (`--master-port`), or end the job that holds this one.']
  - name: rendezvous
    pattern: 'RendezvousTimeout|client socket has (?:timed out|failed)|waiting for clients'
    weight: vague
    kind: network
    restart: once
    says: could not gather its ranks ({})
    advice: &rendezvous
      - Check that every node has started and still runs, and can reach `MASTER_ADDR` on `MASTER_PORT`.
  - name: store_lost
    pattern: 'Rendezvous(?:Connection|Closed|State)Error'
    weight: peer
    kind: network
    restart: once
    says: lost its rendezvous ({})
    advice: *rendezvous

  # Ranks that were only waiting
  - name: nccl_timeout
    pattern:
      - 'collective (?:operation )?timeout|watchdog (?:got stuck|detected operation timeout)'
      - '|NCCL operation timed out|flight recorder dump signal'
    weight: vague
    kind: peer
    restart: once
    says: died of an NCCL timeout
    advice: &find_the_rank
      - Find the rank that logged another error first, or nothing. It may be stuck in its data, in a save, or in a branch that the others skip.
      - To get every rank's stack next time, set `stall.min_seconds` below the timeout of the job's collectives.
  - name: timeout
    pattern:
      - 'Timed out waiting \d+ms for|monitoredBarrier|store based barrier|Barrier timed out'
      - '|(?:c10d|Dist\w+Error).*(?:wait|socket) timeout|Error: Socket Timeout|Termination timeout for'
    weight: vague
    kind: peer
    restart: once
    says: timed out waiting for one of its ranks
    advice: *find_the_rank
  - name: lost_peer
    pattern:
      - '(?:gloo|nccl|c10d|tcpstore|Dist\w+Error|what\(\)).*(?:connection (?:was likely )?(?:closed'
      - '|reset)|broken pipe|remote process exit|failed to recv|endpoint is not connected)'
      - '|ncclRemoteError|communicator was aborted|connection closed by (?:remote )?peer'
    weight: peer
    kind: peer
    restart: once
    says: lost its connection to another rank
    advice: [Another rank or node failed first. Read the ends of their logs.]
  - name: loader_died
    pattern: 'DataLoader worker .*(?:exited unexpectedly|killed by signal)|Pin memory thread exited'
    weight: echo
    kind: data
    restart: once
    says: lost a data loader worker ({})
    advice:
      - Check whether the host ran out of memory (`dmesg`). With `num_workers=0`, an error in loading shows itself.
  - name: pipe_closed
    pattern: 'BrokenPipeError|ConnectionResetError|EOFError$'
    weight: echo
    kind: peer
    restart: once
    says: lost its connection to another process ({})
    advice: ['The process at the other end, such as a worker or a server, failed first. Read its log.']

  # Data
  - &damaged_checkpoint
    name: damaged_checkpoint
    pattern:
      - 'PytorchStreamReader failed|Error while deserializing header|storage has wrong (?:byte )?size'
      - '|No such file.*(?:checkpoint-|global_step_?)\d+/(?:trainer_state|optimizer|rng_|.*states\.pt)'
      - '|find a valid checkpoint at \S*\d'
    weight: error
    kind: data
    restart: once
    says: could not load a damaged checkpoint ({})
    advice: ['Resume from the checkpoint before it, and move the damaged one away.']
  - <<: *damaged_checkpoint
    pattern: 'Ran out of input|unexpected EOF|invalid load key|truncated|Errno 22'
    raised_in: 'torch/serialization\.py:_?(?:legacy_)?load'
  - name: bad_data
    pattern:
      - 'UnidentifiedImage|image file is truncated|broken data stream|DecompressionBomb|Libsndfile'
      - '|(?:JSON|Unicode)DecodeError|Arrow(?:Invalid|IOError)|Bad(?:G?zip)File|tarfile\.ReadError'
      - '|zlib\.error|DataLossError|DatasetGenerationError|ParserError|pickle data was truncated'
      - '|DECORDError|Ran out of input'
      - '|No such file.*\.(?:jpe?g|png|wav|flac|mp[34]|npy|npz|parquet|arrow|tar|jsonl|csv|h5)\b'
    weight: error
    kind: data
    restart: 'no'
    says: died on its data ({})
    advice: ['Repair or leave out the file or sample, or the job will die on it again.']
  - name: loader_timeout
    pattern: DataLoader timed out
    weight: error
    kind: data
    restart: once
    says: got no data in time ({})
    advice: ['Check the storage or the service that the data comes from.']

  # The environment
  - name: environment
    has: [duplicate gpu detected, multiple ranks are using the same gpu]
    pattern:
      - 'driver version is insufficient|driver on your system is too old|no kernel image'
      - '|undefined symbol|cannot open shared object|GLIBC\w*_[\d.]+. not found|No module named'
      - '|Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device|invalid device ordinal'
      - '|not compiled with CUDA|Error building extension|CUDA_HOME|library version mismatch'
      - '|Illegal instruction|SIGILL|PermissionError|Too many open files|received 0 items of ancdata'
      - "|can't start new thread|BlockingIOError|GatedRepo|40[13] Client Error"
    weight: error
    kind: environment
    restart: 'no'
    says: cannot run as it is set up ({})
    advice:
      - "Compare this machine with one where the job works: its packages, driver, visible GPUs, permissions and limits."
  - &service
    name: service
    pattern:
      - 'Connection(?:Refused|Aborted)?Error|(?:Connect|Read)(?:Timeout|Error)|MaxRetryError|gaierror'
      - '|IncompleteRead|ChunkedEncodingError|SSLError|URLError|RateLimitError|errors\.CommError'
      - '|(?:429|50[0234]) (?:Client|Server) Error|Connection timed out|name resolution'
      - '|Error code: (?:429|50[0234])|InternalServerError|Service ?Unavailable|StatusCode\.UNAVAILABLE'
      - '|Server ?Disconnected|ClientConnector\w*Error|RemoteProtocolError|\(SlowDown\)|InactiveRpcError'
    weight: error
    kind: network
    restart: once
    says: could not reach a service ({})
    advice: ['Check that the hub, store or server is up. Keep a local copy of what the job downloads.']
  - <<: *service
    pattern: ''
    raised_in: '^[^<]*/(?:httpx/_client|httpcore/|urllib3/|http/client\.py|ssl\.py)'

  # Numbers
  - name: loss_scale_floor
    pattern: 'grad.scale is too small'
    weight: root
    kind: numerics
    restart: once
    says: gave up at the minimum loss scale
    advice:
      - If the GPUs support it, train in bf16.
      - Resume from a checkpoint before the values went wrong, with a lower learning rate.
  - name: nonfinite
    has: probability tensor contains either
    pattern:
      - '[\s(:`/](?<!\w/)(?:nans?|infs?)(?=/(?:nan|inf)|[\s),.`!]|$)|\bnon-?finite|not finite|infinite or'
      - '|FloatingPointError|Expected parameter .* to satisfy the constraint|invalid numeric entries'
    weight: root
    kind: numerics
    restart: once
    says: died on a NaN or infinite value ({})
    advice:
      - Resume from a checkpoint before the values went wrong, with a lower learning rate.
      - Check the inputs for NaN and for extreme values.

  # Code
  - name: failed_assertion
    has: '] assertion `'
    weight: decisive
    kind: code
    restart: 'no'
    says: failed a check in a kernel ({})
    advice: &bad_index
      - Look for a label, token id or position that is out of range. `CUDA_LAUNCH_BLOCKING=1` shows the line that caused it.
  - name: device_assert
    pattern: device-side assert
    weight: vague
    kind: code
    restart: 'no'
    says: failed a check in a kernel ({})
    advice: *bad_index
  - name: gpu_fault
    has: ['cuda error: ', cuda failure, 'curesult error', 'hip error: ']
    pattern:
      - 'illegal (?:memory access|instruction was)|unspecified launch failure|misaligned address'
      - '|CUDA_ERROR_(?:ILLEGAL|LAUNCH_FAILED)|CU(?:BLAS|DNN)_STATUS_(?!NOT_SUPP)'
    weight: error
    kind: code
    restart: once
    says: died of a GPU fault ({})
    advice:
      - If it recurs at the same step, find the kernel with `CUDA_LAUNCH_BLOCKING=1` (`AMD_SERIALIZE_KERNEL=3` on ROCm). If on the same GPU, exclude its node.
  - name: nccl_error
    pattern: 'NCCL error|nccl\w+Error|unhandled (?:cuda|system) error'
    weight: vague
    kind: network
    restart: once
    says: died of an NCCL error ({})
    advice: ['Run it with `NCCL_DEBUG=WARN`, so that NCCL says what failed.']
  - name: no_answer
    pattern: 'Timeout(?:Error|Expired)\b(?!'')|socket\.timeout'
    weight: error
    restart: once
    says: timed out ({})
    advice: ['Check the process or the service that this call was waiting for.']
  # Loops catch these, and then raise what matters.
  - &ran_dry
    name: ran_dry
    pattern: '\bStopIteration$'
    weight: vague
    kind: code
    restart: 'no'
    says: died of an exception ({})
    advice: ['An iterator or a queue was empty. Check that there is data for every planned step.']
  - {<<: *ran_dry, pattern: 'queue\.Empty$', weight: launcher}
  - name: aborted
    pattern: 'terminate called|Fatal Python error: Aborted|check failure stack trace'
    weight: launcher
    restart: once
    says: was aborted ({})
    advice: *native
  - name: native
    has: [': assertion `', double free or corruption, 'free(): invalid', corrupted size vs]
    weight: error
    restart: once
    says: died of a fatal error in native code ({})
    advice: *native
  - name: killed
    pattern: '^SIG[A-Z]+\d?$'
    weight: launcher
    restart: once
    says: was killed ({})
    advice: &killed
      - Check whether the host ran out of memory (`dmesg`, `sacct` or `kubectl describe pod`), or the job was preempted.
  - name: exit_code
    pattern: CalledProcessError
    weight: launcher
    restart: once
    says: exited with an error ({})
    advice:
      - No traceback was found in what was read. Look in the job's other output, such as its stderr or the logs of its other ranks.
  - name: vanished
    weight: launcher
    restart: once
    advice: *killed
  - name: exception
    weight: error
    kind: code
    restart: 'no'
    says: died of an exception ({})
    advice: ['Fix the code or the setting behind it, then resume from the last checkpoint.']

# What Python, launchers and schedulers say, whatever the trainer. The first that matches has a line.
#
# A line is matched with `#` in place of each number, its prefixes blanked, and case ignored.
#   has       Lower-case text that the line must hold, or a list of choices.
#   pattern   A regular expression, if `has` is not enough. A list is joined, and `<NAME>` is a
#             fragment. The groups `scale`, `old`, `factor`, `rank`, `status`, `code` and `signal`
#             mark numbers, and `name` a checkpoint's name. Values are read up to the group
#             `message`, or else up to the match.
#   means     `error`, which a job may survive, or `death`; `stop`; `skip`; `checkpoint`; `start`;
#             `clue`, which may explain a death; `swallowed`, for an error that is only printed;
#             `tracker`, for a tracker's clean end; or an ending: `finished` for certain, `closing` if
#             the work may yet be lost, and `hint` if steps left outweigh it. With none, the line
#             only looks like training values.
#   why       The reason for a stop or an ending. For an error: its entry in causes.yaml, unless its
#             words fit an earlier one.
#   part      Its part in a traceback or in torchrun's report, outside which it means nothing.
#   every_line   For a skip: there is one line a step, so a repeated line is another step.
version: 1

fragments:
  OVER: '(?:finished|completed?|done|ended)'
  # Of a message, after any prefix.
  START: '(?:^|[^\w ]|\bINFO) *+'
  UNITS: '(?:steps?|epochs?|iter\w*+|updates?|timesteps?|episodes)'
  SCORE:
    - '(?:acc|loss|err|score|metric|result|perf|top|f#|auc|m?ap\b|m?iou|dice|psnr|ppl|bleu'
    - '|wer)'
  SLURM: '\*\*\* (?:JOB|STEP) \S{1,40} ON \S{1,80} CANCELLED AT \S{1,40}'
  DURATION: '\(?#(?::#| ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?)\b|[hm]#)[\w:#]*+\)?'
  NAN: '(?:nans?|infs?|infinite|infinity|non-? ?finite|not finite|invalid)'
  LOWERED: '(?:reduc|decreas|lower|halv|downscal)(?:e|ed|ing)'
  SCALE: '(?:loss|grad|gradient|amp)[ _]?scal(?:e|er|ing)'
  # A line that advises, denies, sets up or runs on tells of nothing that happened.
  AS_A_FACT:
    - '^(?=.{0,400}$)(?!.*\b(?:if|when|whenever|whether|unless|would|should|may|might|can'
    - '|could|to skip|never|without|true|false|enabled|disabled|we|you|he|she|they|i'
    - '(?= [a-z])|my|our|your|his|her|their|(?:no|not) (?:\w++ )?(?:overflow|nan|inf'
    - '|skip)\w*)\b)(?!.*\b(?:[a-z]++ ){16})(?!(?>.*?\b[a-z]{2,}+ ){32})'
  TROUBLE:
    - '(?=.*\boverflow)(?=.*(?:(?:grad|loss|scale|norm|updat|optimi[sz])|step|iter|batch))'
    - '|(?=.*\b<NAN>\b)(?=.*(?:grad|loss|scale|norm|updat|optimi[sz]))|(?=.*\b<NAN> '
    - '(?:\w++ )?(?:found|detected|encountered)|.*(?:found|detected) <NAN>\b)(?=.*(?:step'
    - '|iter|batch))'
  SCALES:
    - '(?:(?=.*?(?:scale is|scale from|current scale):? (?P<old>#)))?(?:(?=.*?(?:scal\w*+'
    - '(?: \w{1,12}){0,2}(?: from #)?(?: # ->| to| now)|new (?:loss[ _])?scale|(?:reduc'
    - '|decreas|lower)\w*+ to)(?: ?[:=])? ?(?P<scale>#)(?: ?\* ?(?P<factor>#))?))?'
  # The word `skip` as a verb, which ends its clause or says what was skipped or why.
  SKIP:
    - '(?<![-\w/])(?:(?<!# )|(?<=(?:step|iter|atch|tion) # ))(?<!of )(?P<message>skip'
    - '(?:ping|ped)?)\b(?= ?(?:[^\w ]|$)| (?:(?:the|this|that|a|an|one|current|\w{1,12}ing'
    - '|weights?|param\w*|model|bad|both|global|nan|inf|invalid|loss|to|next|rest|of|actor'
    - '|critic|policy) ){0,3}(?:step|updat|batch|iter|optim|grad|back|micro|mini|nan|non'
    - '|due|bec|since|(?:it|at|by|for|after)\b|and (?:reduc|lower|decreas|zero|halv)))(?!'
    - '(?: \w{1,12})?[''\"]? ?[:=] *+#|[-/]| #(?! ?[:(]| due| bec)| (?:\w++ )?(?:sav|eval'
    - '|valid|log|check|plot|sampl|hist))'
  SCALE_FELL:
    - '(?P<message><LOWERED> (?:\w{1,10} ){0,2}<SCALE>\b|<SCALE> '
    - '(?:\w{1,10} ){0,2}<LOWERED>\b|(?:overflow|<NAN>)\b.{0,80}?'
    - '(?:\bscale\b.{0,40}?\b<LOWERED>|<LOWERED> (?:the )?scale)\b)(?=.{0,40}#)(?! (?:by'
    - '|every|after) |[''\"]? ?=)'
  SAMPLED: '(?:prompt|completion|response|answer|question|output|generat\w*+|sample|solution)s?'
  FAILED: '(?:errors?|exception|fail(?:ed|ure)|timed out|timeout|refused|unable to|could not)'
  # So many words of a line come before its level, or before what failed.
  FEW_WORDS: '[^a-z]*+(?!(?:the|an?|this|that|it|i|we|you|if|no)\b)(?:[\w./#-]++[^a-z]++){0,3}?'
  # Before and after the heading of a trial.
  ABOUT_TO: '^[^\w''"]*+(?:(?:start|runn|train|begin|process)\w*+ (?:[\w#-]++ ){0,3}?|cv )?'
  NO_RESULT:
    - '(?:\W*+(?:(?:training|start\w*+)\W*+)?$|\W++(?:epoch|step|iter\w*+)\W{1,3}#|(?!.*(?:<SCORE>'
    - '|<OVER>|reward|return|best|mean|time))(?: ?[:,(|]| -) ?(?P<params>(?:[\w.#]++ ?[=:] ?'
    - '[^ ,)]++[, |]*+)++)\W*+$)'

messages:
  # Python
  - {has: 'traceback (most recent call', means: error, part: traceback}
  - {has: 'file "', pattern: '^(?: *+|.{0,200}\] ++)File "[^"]{1,300}", line #', part: frame}
  - {has: '.py:# in ', pattern: '^ *+│ /\S{1,300}\.py:# in ', part: frame}
  - {has: 'current thread #x', pattern: '^ *+Current thread #x', part: fatal thread}
  # It prints these two before a traceback that it has already survived.
  - {has: exception ignored, pattern: '^ *+exception ignored (?:in|on|while)', part: survived}
  - {has: '--- logging error ---', part: survived}
  # Schedulers
  - {has: due to time limit, pattern: '<SLURM> DUE TO TIME LIMIT', means: death, why: time_limit}
  - has: due to node failure
    pattern: '<SLURM> DUE TO NODE FAILURE'
    means: death
    why: node_failure
  - {has: due to task failure, pattern: '<SLURM> DUE TO TASK FAILURE', means: death, why: exit_code}
  - {has: due to preemption, pattern: '<SLURM> DUE TO PREEMPTION', means: stop, why: preempted}
  - {has: due to job requeue, pattern: '<SLURM> DUE TO JOB REQUEUE', means: stop, why: preempted}
  - has: cancelled at
    pattern: '\*\*\* JOB \S{1,40} ON \S{1,80} CANCELLED AT \S{1,40}'
    means: stop
    why: cancelled
  - {has: cancelled at, pattern: '<SLURM>', means: stop, why: torn down}
  - {has: 'srun: error: node failure on', means: death, why: node_failure}
  - {has: 'failed (non-zero exit code', means: death, why: exit_code}
  - {has: oom, pattern: '(?:detected # |error: )oom[-_]kill', means: death, why: host_memory}
  - has: out of memory
    pattern: 'srun: error: .{1,200}: out of memory'
    means: death
    why: host_memory
  - has: exceeded
    pattern: 'slurmstepd.{1,80}exceeded (?:job )?memory'
    means: death
    why: host_memory
  - has: 'srun: error'
    pattern: 'srun: error: .{1,200} with exit code (?P<code>#)'
    means: death
    why: exit_code
  - has: 'srun: error'
    pattern: 'srun: error: .{1,200}?(?: task (?P<rank>#))?: (?:killed|segm|abort|bus)'
    means: death
    why: killed
  - {has: 'pbs: job killed: walltime', means: death, why: time_limit}
  - {has: 'pbs: job killed', pattern: 'job killed: [pv]?mem', means: death, why: host_memory}
  - {has: 'term_runlimit: job killed', means: death, why: time_limit}
  - {has: 'term_memlimit: job killed', means: death, why: host_memory}
  - {has: 'term_owner: job killed', means: stop, why: cancelled}
  - {has: 'term_preempt: job killed', means: stop, why: preempted}
  - {has: oomkilled, pattern: '^ *+(?:reason: ++)?OOMKilled$', means: death, why: host_memory}
  # Stops
  - has: keyboardinterrupt
    pattern: '^ *+(?:\^C)*+KeyboardInterrupt\b'
    means: stop
    why: interrupted
  - {has: detected keyboardinterrupt, means: stop, why: interrupted}
  - {has: sighup, pattern: 'SIGHUP death signal|closing signal SIGHUP', means: death, why: hangup}
  - {has: hangup, pattern: '^ *+Hangup$|: line #: {1,9}# Hangup ', means: death, why: hangup}
  - has: death signal
    pattern: 'received (?:(?P<signal>#)|[\w.]{1,30}) death signal'
    means: stop
    why: terminated
  - has: signalexception
    pattern: 'SignalException: Process # got signal(?:: (?P<signal>#))?'
    means: stop
    why: terminated
  - {has: main process received sigterm, means: stop, why: terminated}
  - {has: was stopped, pattern: '^ *+job ''[^'']{1,200}'' was stopped', means: stop, why: cancelled}
  - has: the pod is being deleted
    pattern: '^runvitals: the pod is being deleted$'
    means: stop
    why: terminated
  # Launchers. torchrun lists each rank that failed, and last the one that failed first.
  - {has: 'root cause (first observed failure)', part: root cause}
  - {has: 'host      : ', pattern: '^ *+host {6}: \S++$', part: failed host}
  - {has: 'rank      : #', pattern: '^ *+rank ++: (?P<rank>#)', part: failed rank}
  - has: 'exitcode  :'
    pattern: '^ *+exitcode ++: (?P<status>#) \(pid'
    means: death
    why: exit_code
    part: failed status
  # torchrun may start its workers again, and its report follows.
  - has: 'failed (exitcode: #)'
    pattern: 'failed \(exitcode: (?P<status>#)\) local_rank: (?P<rank>#)'
    means: error
    why: exit_code
  - has: terminated with
    pattern: '(?:-- |Exception: )process (?P<rank>#) terminated with'
    means: error
    why: exit_code
  - has: forcefully terminating all other processes
    pattern: 'child process with PID # terminated with code (?P<status>#)'
    means: death
  - {has: childfailederror, pattern: 'ChildFailedError(?::|$)', means: error, why: exit_code}
  - {has: ''' failed', pattern: '^ *+job ''[^'']{1,200}'' failed', means: death, why: exit_code}
  - has: noticed that process rank
    pattern: 'noticed that process rank (?P<rank>#) .{1,200} exited on signal'
    means: death
    why: killed
  - {has: 'detected that one or more processes exited with non-zero', means: death, why: exit_code}
  - {has: mpi_abort was invoked on rank, means: death, why: exit_code}
  - {has: bad termination of one of your application processes, means: death, why: exit_code}
  - {has: a worker died or was killed while executing, means: error, why: worker_died}
  - {has: the actor died unexpectedly, means: error, why: worker_died}
  - {has: ray.exceptions.outofmemoryerror, means: error, why: host_memory}
  # Devices
  - {has: watchdog caught collective operation timeout, means: death, why: nccl_timeout}
  - {has: watchdog got stuck for, means: death, why: nccl_timeout}
  - {has: jax distributed service detected fatal errors, means: death, why: lost_peer}
  - has: uncorrectable
    pattern: 'uncorrectable (?:ECC|NVLink) error\b'
    means: error
    why: hardware
  - {has: ecc_uncorrectable, means: error, why: hardware}
  - {has: 'nvrm: xid', means: error, why: gpu_fault}
  - {has: fallen off the bus, means: error, why: hardware}
  - {has: memory access fault by gpu, means: death, why: gpu_fault}
  - {has: hw exception by gpu, means: death, why: gpu_fault}
  - {has: watchdog thread terminated with exception, means: error}
  - has: out of memory
    pattern:
      - '(?:Error: (?:CUDA|HIP|XPU|NPU|MPS backend)(?: error:)?'
      - '|RESOURCE_EXHAUSTED:) out of memory'
    means: error
  # Processes
  - {has: 'fatal python error: ', means: error, why: native, part: fatal}
  - has: memoryerror
    pattern: '^ *+[\w.]{0,80}MemoryError(?::|$)'
    means: error
  - {has: killed, pattern: '^ *+Killed$|: line #: {1,9}# Killed ', means: error, why: killed}
  - {has: '(core dumped)', means: error, why: killed}
  - has: segmentation fault
    pattern: '(?:^ *+|# |error: |signal: |\()segmentation fault'
    means: error
    why: segfault
  - {has: '*** sigsegv', means: error, why: segfault}
  - has: bus error
    pattern: '(?:^ *+|# |error: |unexpected )bus error'
    means: error
    why: bus_error
  - {has: terminate called after throwing, means: error, why: native}
  - {has: 'what():', pattern: '^ *+what\(\): ', means: error, why: native}
  # A line of glog or absl at the level F.
  - {has: ':#]', pattern: '(?-i:(?:^| )F \S{1,200}\.\w{1,3}:#\])', means: error, why: native}
  - {has: 'check failed: ', pattern: '\.\w{1,3}:#[\]:] check failed: ', means: error, why: native}
  - {has: '*** check failure stack trace', means: error, why: native}
  - has: stopping training
    pattern: 'loss is -?(?:nan|inf), stopping'
    means: error
    why: nonfinite
  # Good endings
  - {has: succeeded, pattern: '^ *+job ''[^'']{1,200}'' succeeded', means: finished}
  - has: [finished, complete, done, ended]
    pattern:
      - '(?:^|[^\w ]) {0,80}(?:(?:\w{1,12} )?training (?:is |has )?<OVER>|<OVER> training)'
      - '(?: successfully)?(?: ?[^\w ]|$| in #| after #)'
    means: finished
  # One rank's share of a checkpoint, and the announcement of one.
  - {has: 'rank_#', pattern: '\bsav\w{1,3} .{1,300}rank_#'}
  - {has: preparing to save}
  # Loss scalers
  - {has: skip, pattern: '<AS_A_FACT>(?:<TROUBLE>)<SCALES>.*?<SKIP>', means: skip}
  - {has: scal, pattern: '^(?=.*?<LOWERED>)<AS_A_FACT><SCALES>.*?\b<SCALE_FELL>', means: skip}
  # Checkpoints
  - has: sav
    pattern:
      - '\b(?:sav(?:ing|ed?)\b(?: \w{1,12}){0,3} (?:checkpoint|ckpt|model)s?|(?:checkpoint'
      - '|ckpt|model)(?: \w{1,12})? saved)\b(?: (?:in|after|took) <DURATION>)?+(?:(?: to| at'
      - '| in| as| for|:){0,2} ++(?!<DURATION>)(?P<name>(?:step|iter\w*|epoch) #'
      - '|\S{0,300}[/#]\S*+))?'
    means: checkpoint
  # The last line of a traceback, also after a logger's prefix. Anywhere else it is only a clue.
  - has: [error, exception, stopiteration, timeout, notfound, 'failed: ', unsupported, .empty, .bad,
          incompleteread, brokenprocesspool]
    pattern:
      - '^ *+(?:[\w.#]{0,120}(?:Error|Exception|StopIteration'
      - '|\.(?:errors?|exceptions|errorfactory)\.(?-i:[A-Z])[\w#]{1,60})|[a-z_][\w.#]{1,120}\.\w{0,40}'
      - '(?:(?-i:Timeout\w{0,10}|NotFound|Failed|Unsupported|Empty|Bad\w{1,10}|IncompleteRead'
      - '|BrokenProcessPool)|(?<=socket\.)timeout))(?:\([\w.]{1,80}\))?(?::|$)'
    means: error
    part: exception
  - has: error
    pattern: '(?-i:^.{0,200}?\bERROR\b.{0,120}? [\w.#]{1,120}(?:Error|Exception): \S)'
    means: error
    part: exception

# A remark is said in passing: the line's values are read all the same.
remarks:
  # By its level, or by the words of a `print` in an `except`. Sampled text has a label or is prose.
  - has: [error, critical, exception, fail, timed out, timeout, refused, unable to, could not]
    pattern:
      - '^(?![^a-z]*+(?:\w++ )?<SAMPLED>\b[^a-z]*[:\]])<FEW_WORDS>(?:(?-i:ERROR|CRITICAL)\b'
      - '(?=.*[a-z]{3})|(?-i:WARN(?:ING)?\b|Warning:).{0,200}?<FAILED>\b|(?:failed to|timed out)\b'
      - '|<FAILED>(?: [\w.#''-]++){0,6}: (?!#(?! -))(?=.*[a-z]{3}))'
    means: swallowed
  # PPO stops an update early for its KL, and a counter is printed at each evaluation.
  - has: early
    pattern:
      - '^(?!.*(?:(?<![a-z])kl(?![a-z])|count|callback|check(?!p)|reset|\busing\b))(?!.*\b'
      - '(?:no|not) (?:\w++ )?(?:early|trigger|met\b|reached|stop)).*?(?<![/\w])'
      - '(?P<words>early[ _-]?stop(?:ping|ped)?|stop(?:ping|ped)?[ _](?:\w++ )?early)\b'
      - '(?![''\"]? ?=|[''\"]?:? *+[(\[]?#|[''\"]?:$| in #| (?:with|metric|monitor|on|is)\b'
      - '|:? (?:patience|steps?|wait|best\w*+)[ :=]*+#?(?:/#| (?:out )?of #)?$|.{0,40}'
      - '(?<!step:)(?<!step )(?<!epoch )(?<!epoch: )#(?:/| out of )#)'
    means: closing
    why: early stopping
  - has: patience
    pattern: 'patience (?:of )?(?:\(?#\)? )?(?:\w++ )?(?:exhausted|reached|exceeded)'
    means: closing
    why: early stopping
  - {has: out of patience, means: closing, why: early stopping}
  - has: improve
    pattern: '\b(?:no improvement|not improved?)\b.{0,60}[,.;:-] (?:stopping|stopped)\b'
    means: closing
    why: early stopping
  - {has: signaling trainer to stop, means: closing, why: early stopping}
  - has: restoring model weights from the end of the best epoch
    means: closing
    why: early stopping
  - {has: stopped by overfitting detector, means: closing, why: early stopping}
  - {has: best iteration, pattern: 'best iteration(?: is)?:', means: closing, why: early stopping}
  - has: stop
    pattern: '<START>(?:stop(?:ping)? (?:the )?training\b(?! ?[:=] ?#)|stopping since )'
    means: closing
    why: early stopping
  - has: reached
    pattern:
      - '\bmax(?:imum)?(?: number of)?[ _]?(?:train(?:ing)?[ _])?<UNITS>\W{0,3}'
      - '(?:#\W{1,2})?(?:has been |is |was )?reached|reached '
      - '(?:the )?max[\w ]{0,24}?<UNITS>\b'
    means: closing
    why: its limit of steps
  - {has: 'optimization ', pattern: '<START>optimization <OVER>\b', means: closing}
  - {has: 'epochs ', pattern: '(?:# epochs <OVER> in #|all (?:# )?epochs <OVER>)', means: closing}
  - has: [finished, complete, done, ended, end of, end t, finish t, training ends]
    pattern:
      - '^(?!.*\b(?:epoch|step|iter\w*+|batch)\W{1,3}#.*train).*?<START>(?P<words>(?:end of'
      - '|end|finish|<OVER>)(?: the)? training\b(?! (?:\w++ )?<UNITS>)(?! (?:data|set'
      - '|loop for))|train(?:ing)?(?: \w{1,10})? (?:is |has )?<OVER>(?= ?[^\w ]|$| (?:at'
      - '|since|with|successfully)\b)|training ends\b)'
    means: closing
  - has: total train
    pattern: 'total train(?:ing)?[ _](?:time|duration)(?: is| was)?[ :=]++#'
    means: closing
  - has: final
    pattern: '\bsav(?:ing|ed?) (?:the )?final[ _](?:\w++ )?(?:model|checkpoint|weights)'
    means: closing
  - {has: final, pattern: '\bfinal (?:model|checkpoint|weights) (?:\w++ )?saved', means: closing}
  # Ignite, and Sample Factory.
  - {has: 'trainer info: engine run ', means: closing}
  - {has: runner profile tree view, means: closing}
  - has: 'wandb: '
    pattern: 'wandb: (?:synced #|find logs at|run summary:|you can sync this run)'
    means: tracker
  # Redirected, Lightning's rich bar is printed once, at the exit.
  - has: '━'
    pattern: '^ *+Epoch #/(?:#|--) ++━++ ++#/# ++#:#:# •'
    means: closing
    why: 'Lightning''s last bar'
  - has: [training t, training d]
    pattern: '<START>training (?:time|took|duration)[ :=]++#'
    means: hint
  - has: 'total '
    pattern: '<START>total (?:run ?time|running time|time(?: \w{1,8})?)[ :=]++#[^|,]*+$'
    means: hint
  - has: [finished, complete, done, ended]
    pattern:
      - '^[ =*-]*+(?:all done|(?:(?:job|run|experiment) )?<OVER>'
      - '(?: successfully)?)[ .!=*-]*+$'
    means: hint
  - has: final
    pattern: '<START>final[ _](?:test|eval|val|best|train|<SCORE>)'
    means: hint
    why: a final evaluation
  - has: test
    pattern: '<START>(?:test(?:ing)?[ _](?:set:? )?(?:average )?<SCORE>|testing dataloader)'
    means: hint
    why: a final evaluation
  - has: best
    pattern: '<START>best[ _](?:(?:val|test|dev|eval)\w*+ )?(?:<SCORE>|epoch)(?=.*#)'
    means: hint
    why: a final evaluation
  - has: best
    pattern: '\bload(?:ing|ed)? (?:the )?best (?:model|checkpoint|weights)'
    means: hint
    why: a final evaluation
  # What a job does before its first step, and never while it is torn down.
  - has: [resuming, loading, initiali, starting, launching, building]
    pattern:
      - '<START>(?:resum|load|initiali[sz]|start|launch|build)ing\b(?!.*(?:shut|clean|sav'
      - '|exit|sync|upload|terminat|tear))'
    means: start
  - {has: 'namespace(', means: start}
  - {has: setting omp_num_threads, means: start}
  - {has: 'wandb: tracking run', means: start}
  - {has: nccl version, means: start}

# A remark with one of these words sets up, foretells or complains, and tells of no good ending.
no_ending:
  - '\b(?:if|when|will|would|should|unless|until|enabled?|disabled?|true|false|none|nan'
  - '|warning|failed|exception|interrupt\w*+|preempt\w*+|sig(?:term|int|usr#)|diverg\w*+'
  - '|remaining|left|estimated?|expected|so far|continu\w++)\b'
# The time that is left, on a line of training values.
eta:
  - '^(?=.*loss)(?!.*(?:\b(?:test|val|valid\w*+|eval\w*+)\b.*\beta\b|\[[=>.]{3}'
  - '|━)).*?\beta[:= ] *+(?P<time>#:#:#|#:#|# ?s\b)'
# A setting that says how long the training is to be.
length:
  - '(?:^ *+|[,({''\"|] ?|--|\b(?:trainer|train|training|solver)\.)(?:(?P<epochs>(?:'
  - '(?:num|n|nb|max|total|number of|train|training|end)[ _-]?){0,2}epochs|(?:num|n|max'
  - '|total|end)[ _-]epoch)|(?:(?:num|max|total|train|training|optimization)[ _-]){1,3}'
  - '(?:steps?|iters?|iterations|updates?|timesteps))[''\"]?(?: ?[:=]| \.{3,}+| ) *+'
  - '(?P<length>#)(?![/\w])'

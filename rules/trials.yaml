# The lines that begin or end a trial: one of several models that a job trains in turn.
#
# `has` and `pattern` are as in messages.yaml, and `~` stands for the log's own `#`. The groups are
# `name`, `noun`, `params` (with `key`, if they come one on a line), the trial's `value`, `why` it
# failed, the name of the `best` trial so far, and the `total` of trials. The first entry that
# matches has a line.
#   says
#     study, new study   A library begins to run trials. In a new one, they count from 0.
#     begins             A trial begins.
#     next               The same, but only in a study that has said that it runs them in turn.
#     heading            The job's own loop may begin one. It takes a second to prove that.
#     first              The same, but it says that others will follow.
#     params             More parameters of the trial that has just begun.
#     fails              The errors before and after this line are that trial's.
#     fails last         The same, when all trials have run. It explains an exit status of 1.
#     failed, pruned, finished   The trial is over.
#     over               The study is, so a job that then hangs is only a warning.
trials:
  # Optuna names a trial only when it is over.
  - {has: a new study created in, says: new study}
  - {has: using an existing study with name, says: study}
  - has: ' finished with value'
    pattern:
      - 'Trial (?P<name>#) finished with values?: (?:(?P<value>#)|.{1,400}?) and parameters: '
      - '\{(?P<params>.*)\}(?:\. Best is trial (?P<best>#))?'
    says: finished
  - has: ' failed with parameters: '
    pattern:
      - 'Trial (?P<name>#) failed with parameters: \{(?P<params>.*?)\} because of the following '
      - 'error: (?P<why>.*)'
    says: fails
  - has: '# failed with value '
    pattern: 'Trial (?P<name>#) failed with value (?P<value>nan)?'
    says: failed
  - {has: '# pruned.', pattern: 'Trial (?P<name>#) pruned\.', says: pruned}
  # Hydra runs every trial, and then prints the error of the first that failed.
  - {has: '[hydra] launching # jobs locally', says: study}
  - {has: '[hydra] ', pattern: '\[HYDRA\] \s++~(?P<name>#) :(?P<params>.*)', says: next}
  - has: 'error executing job with overrides: '
    pattern: 'Error executing job with overrides: \[(?P<params>.*)\]'
    says: fails last
  # Ray Tune
  - has: ' started'
    pattern: '^ *+Trial (?P<name>\S{1,80}_[\w#]{1,20}) started(?: with configuration:|\.)$'
    says: begins
  - has: ['│ ', '| ']
    pattern: '^[│|] (?P<key>[\w#/.-]{1,80}) {2,}+(?P<params>[^│|]{1,200}) [│|]$'
    says: params
  - has: trial task failed for trial
    pattern: 'Trial task failed for trial (?P<name>\S{1,100})'
    says: fails
  - has: ' errored after # iterations'
    pattern: '^ *+Trial (?P<name>\S{1,100}) errored after'
    says: failed
  - has: ' completed after # iterations'
    pattern: '^ *+Trial (?P<name>\S{1,100}) completed after'
    says: finished
  # W&B's agent, in Python and as a command
  - {has: 'agent starting run: ', pattern: 'wandb: Agent Starting Run: (?P<name>\S{1,80})', says: begins}
  - has: 'wandb: '
    pattern: '^ *+wandb: \t(?P<key>[^:]{1,80}): (?P<params>.{1,200})'
    says: params
  - {has: ' errored:', pattern: 'wandb: ERROR Run (?P<name>\S{1,80}) errored:', says: fails}
  - has: 'about to run command: '
    pattern: 'About to run command: (?:.*?\.py\b)?(?P<params>.*)'
    says: begins
  - {has: 'cleaning up finished run: ', says: finished}
  # What scripts print after a study. Optuna's bar, too, names the best trial.
  - has: [best trial, best value, best param, best_param, best hyper, best config]
    pattern: '^\W*+best[ _](?:trial|value|param|hyper|config)(?!.*(?:%\||so far))'
    says: over
  - {has: [number of finished trials, study statistics], says: over}
  - has: [study, search, tuning, sweep]
    pattern: '^\W*+(?:[\w-]{1,20} )?(?:study|search|tuning|sweep) (?:is |has )?<OVER>\b'
    says: over
  # A loop of the job's own. A line with a result comes after the steps, and begins nothing.
  - has: [fold, trial, seed]
    pattern: '<ABOUT_TO>(?P<noun>fold|trial|seed)[ :~]{1,3}\[?(?P<name>#)(?: ?/ ?| of )(?P<total>#)[^\w]*+$'
    says: first
  - has: [fold, trial]
    pattern: '<ABOUT_TO>(?P<noun>fold|trial)[ :~_-]{0,3}\[?(?P<name>#)(?:(?: ?/ ?| of )#)?<NO_RESULT>'
    says: heading
  # A seed is a setting too, so it takes a verb or a rule around it.
  - has: seed
    pattern:
      - '^(?= *+[=*~-]{2}|\W*+(?:start|runn|train))<ABOUT_TO>(?P<noun>seed)[ :=]{1,3}(?P<name>#)'
      - '(?:(?: ?/ ?| of )#)?<NO_RESULT>'
    says: heading

#!/bin/bash
#SBATCH --job-name=train
#SBATCH --output=train-%j.log
#SBATCH --open-mode=append
#SBATCH --gres=gpu:8
#SBATCH --time=24:00:00

# runvitals reads the job's own output file, which is also where Slurm says why it ended a job.
# Its receivers come from the config file, so that no secret is in the job's environment.
# It ends with the job, so it does not need to poll the Slurm controller.
notes="runvitals-$SLURM_JOB_ID.txt"
RUNVITALS_SLURM=off \
runvitals watch "train-$SLURM_JOB_ID.log" --config ~/.config/runvitals/config.yaml \
    --name "$SLURM_JOB_NAME" --label "job_id=$SLURM_JOB_ID" --listen off --final-on-exit \
    > "$notes" 2>&1 &
watcher=$!

# However the job ends, runvitals reads the last lines and delivers its alerts.
finish() {
    # A job can fail faster than runvitals starts.
    for _ in {1..100}; do [ -s "$notes" ] || sleep 0.2; done
    kill "$watcher" 2> /dev/null
    wait "$watcher"
}
trap finish EXIT

srun --unbuffered python train.py "$@"

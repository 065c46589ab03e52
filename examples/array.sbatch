#!/bin/bash
# Usage: sbatch examples/array.sbatch SUITE.toml
# Afterwards: nlbench report shards/* --out results
#SBATCH --job-name=nlbench
#SBATCH --array=1-16
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:1
#SBATCH --mem=32G
#SBATCH --time=24:00:00

# A job that runs out of time resumes when it is submitted again. Change 16 in both places.
nlbench run "$1" --shard "$SLURM_ARRAY_TASK_ID/16" --out "shards/$SLURM_ARRAY_TASK_ID"

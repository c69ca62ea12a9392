# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    timeout_min: 600
    cpus_per_task: 2
    mem_gb: 8

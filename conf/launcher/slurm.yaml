# @package _global_
# One Slurm job for each run, with one task and one GPU for each of trainer.devices on each of trainer.num_nodes.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: hierembed
    partition: null       # the cluster's default
    nodes: ${trainer.num_nodes}
    tasks_per_node: ${trainer.devices}
    gpus_per_node: ${trainer.devices}
    cpus_per_task: 4      # one drives the GPU, and the others make its batches
    mem_gb: 16            # on each node
    timeout_min: 240      # must allow an epoch, since checkpoints are written between epochs
    signal_delay_s: 60    # a job requeues itself this long before its time is up,
    max_num_timeout: 20   # at most this many times
    additional_parameters:
      requeue: true       # some clusters requeue a preempted job only if it asks

defaults:
  - _self_
  - method: hierplus
  - city: fukuoka
  - trainer: default
  - logger: default
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
split: time      # time: each person 80/10/10 in order; sequence: whole people, as in the paper
land_use: null   # score the embeddings on the city's labels, into RUN/landuse; null: if city.labels names a file

# Shared by all methods; the files in method/ add to these and change them.
method:
  output: flat           # flat: the paper's softmax over all places; tree: hierplus
  width: 64              # of a place's embedding
  hidden: 128            # of each LSTM layer
  window: 64             # visits that the LSTM reads at most
  dropout: 0.0
  batch_size: null       # targets a step and device; null: a 200th of the data, from 256 to 2,048 (GPU: 16,384)
  learning_rate: 0.003
  learning_rate_decay: 1.0  # factor per epoch
  clip_norm: 1.0
  patience: 3            # epochs without a better validation loss before stopping; null: never stop early
  average_every: 10      # steps between averagings of the slices (flat only)

# Shared by all cities; see docs/input.md for the reading options.
city:
  visits: null           # file, folder or glob of visits or raw GPS
  labels: null           # land-use labels
  label_column: null     # their column of classes, if its name is unusual
  kind: auto             # visits, gps, or auto to tell from the rows
  timezone: null
  source_timezone: null
  columns: {}
  encoding: null
  date_order: null
  layout: null
  datum: null
  simulate: null         # the city that stands in while visits is null

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}_${run_name:}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}
    subdir: ${run_name:}
  output_subdir: null
  job:
    name: train
    chdir: false
  callbacks:
    announce:
      _target_: hierembed.training.command.entry.AnnounceSweep

defaults:
  - _self_
  - method: hierplus
  - encoder: lstm
  - head: null       # the one that method.output names
  - optimizer: adam
  - scheduler: exponential
  - places: mesh
  - city: fukuoka
  - callbacks: default
  - trainer: default
  - logger: default
  - launcher: null
  - sweeper: null
  - experiment: null
  - trial: null      # filled in by --search
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
split: time      # time: each person 80/10/10 in order; sequence: whole people, as in the paper; date: one for all
land_use: null   # score the embeddings on the city's labels, into RUN/landuse; null: if city.labels names a file
init_from: null  # a run whose weights to start from
trust_code: false  # let that run import parts from outside this package
force: false     # train even if the folder holds a run with the same settings, data and code
head: null

# Which visits are kept and asked about. A file with a split column counts as prepared, and loses no visit.
protocol:
  val_share: 0.1
  test_share: 0.1
  least_place_visits: 1    # drop places with fewer visits,
  least_person_visits: 1   # and then people with fewer
  session_gap_hours: null  # a longer gap ends a session
  least_session_visits: 1  # drop shorter sessions
  ask: all                 # all: score every visit; session_ends: only the last of each session
  ask_only_known: false    # score only people and places that training has seen
  sample_stays_min: null   # turn each stay into a sighting every so many minutes

# Shared by all methods. The files in method/ are presets: they add to these settings and change them, and the
# encoder, optimiser and scheduler take their sizes and rates from here.
method:
  output: flat           # flat: the paper's softmax over all places; tree: hierplus
  width: 64              # of a place's embedding
  hidden: 128            # of each layer of the encoder
  window: 64             # visits that the encoder reads at most
  dropout: 0.0
  batch_size: null       # targets a step and device; null: a 200th of the data, from 256 to 2,048
  learning_rate: 0.003
  learning_rate_decay: 1.0  # factor per epoch
  clip_norm: 1.0
  patience: 3            # epochs without a better validation loss before stopping; null: never stop early
  average_every: 10      # steps between averagings of the slices (flat only)
  time_given: 0.0        # the share of training that is told the next visit's time, as predict --at tells it (tree only)
  horizon_days: null     # train to forecast up to so many days ahead, and not the next visit (tree only)

# Shared by all cities; see docs/input.md for the reading options.
city:
  visits: null           # file, folder or glob of visits or raw GPS
  labels: null           # land-use labels
  label_column: null     # their column of classes, if its name is unusual
  features: []           # columns of the visits, or files of points or polygons, that describe places
  kind: auto             # visits, gps, or auto to tell from the rows
  timezone: null
  source_timezone: null
  columns: {}
  encoding: null
  date_order: null
  layout: null
  datum: null
  crs: null
  user_from: null
  simulate: null         # the city that stands in while visits is null

# RUN/metrics.csv is always written. docs/wandb.md lists what W&B gets. An entry with a _target_ is a further logger.
logger:
  wandb: true               # online for a logged-in user, otherwise into RUN/wandb; WANDB_MODE is honoured
  project: ${oc.env:WANDB_PROJECT,hierembed}
  entity: null              # the team; null: your default
  upload_maps: false        # the land-use maps, which show every visited place
  upload_embeddings: false  # embeddings.parquet, which holds the coordinates of every visited place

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

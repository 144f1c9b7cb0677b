name: hierplus
output: tree
levels: [[640000, 0], [80000, 4], [10000, 8], [1000, 20]]  # [region size in metres, width of its slice]
hidden: 64         # the paper's 128 gives the same validation loss here, and trains more slowly
window: 16
dropout: 0.3
learning_rate: 0.005
learning_rate_decay: 0.8
place_learning_rate: 0.01
patience: 2
distance: true     # let distances bear on the choice
own_places: 100    # the person's own places on the shortlist, at most
others_places: 8   # places that others went on to, at most
evidence_width: 32 # of the layer that weighs the evidence for each of them
leave_person_out: true  # count a place's popularity without the person whose move is predicted
trait_width: 16    # main directions of the place encoder's vectors by which new places are compared; 0: none
profile: true      # export the place encoder's vectors; false: the next-place network's own table
place_encoder:     # see docs/embeddings.md
  steps: 300       # at most; small data gets one for every 80 visits
  hidden: 256
  learning_rate: 0.003

# @package _global_
# The next-venue benchmark of GETNext and STHGCN, from Foursquare's raw files. See docs/next-venue.md.
defaults:
  - override /method: hierplus
  - override /places: venue

split: date
protocol:
  least_person_visits: 10
  least_place_visits: 10
  session_gap_hours: 24
  least_session_visits: 3
  ask: session_ends
  ask_only_known: true
method:
  time_given: 0.5
  evidence_width: 96
  others_places: 24
  place_learning_rate: 0.003
  dropout: 0.5
  hidden: 16
  window: 4
  own_places: 200

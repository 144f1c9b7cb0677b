# @package _global_
# Where people are at given times, days or weeks ahead. See docs/forecast.md.
defaults:
  - override /method: hierplus

split: date
protocol:
  val_share: 0.2       # the history's last days
  test_share: 0.0
  sample_stays_min: 60
places:
  merge_repeats: false
method:
  horizon_days: 15
  own_places: 40
  others_places: 0
  trait_width: 0
  window: 2

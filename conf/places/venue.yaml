# The places that the visits' place_id column names.
_target_: hierembed.places.schemes.Venues
merge_repeats: false

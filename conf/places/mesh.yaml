_target_: hierembed.places.schemes.Mesh
merge_repeats: true  # visits to one place in a row count as one

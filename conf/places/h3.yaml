_target_: hierembed.places.schemes.H3
resolution: 10       # about the area of a 125 m square
merge_repeats: true

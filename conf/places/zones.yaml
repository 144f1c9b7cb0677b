_target_: hierembed.places.schemes.Zones
file: null           # a map file of polygons
id_column: null      # their column of names, if it is unusual
merge_repeats: true

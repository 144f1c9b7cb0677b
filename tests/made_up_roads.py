"""Small road and rail files for tests."""

import geopandas as gpd
import numpy as np
import shapely

ORIGIN = np.array([500_000, 3_900_000])  # on the central meridian of UTM zone 54


def drawn(*shapes, **columns):
    """A frame in metres, of lines (lists of points) and points (tuples)."""
    makers = {list: shapely.LineString, tuple: shapely.Point}
    geometry = [makers[type(each)](np.array(each) + ORIGIN) if type(each) in makers else each for each in shapes]
    return gpd.GeoDataFrame(columns, geometry=geometry, crs=32654)


def headings(roads, mode="motor"):
    """1 for each of the mode's edges that leads east, and -1 for each that leads west."""
    roads = roads.for_mode(mode)
    edges = roads.edges
    return sorted(np.sign(roads.junction_xy[edges.target, 0] - roads.junction_xy[edges.source, 0]).tolist())


def lonlat(x, y):
    """A corner of a grid whose blocks are about a kilometre wide."""
    return round(139.7 + x / 100, 7), round(35.6 + y / 100, 7)


def corners(roads, xy):
    """Undo `lonlat` for positions on the roads' plane."""
    return [tuple(each) for each in np.rint((roads.to_lonlat(xy) - lonlat(0, 0)) * 100).astype(int).tolist()]


def osm_text(nodes, ways, relations=(), ways_first=False):
    """Nodes are `id: (x, y)` or `id: (x, y, tags)`, ways `id: (nodes, tags)` and relations `("w1 from, ...", tags)`."""

    def tagged(tags=()):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in dict(tags).items())

    def member(text):
        ref, _, role = text.partition(" ")
        return f'<member type="{"way" if ref[0] == "w" else "node"}" ref="{ref[1:]}" role="{role}"/>'

    points = [
        '<node id="{}" lon="{}" lat="{}">{}</node>'.format(node, *lonlat(x, y), tagged(*tags))
        for node, (x, y, *tags) in nodes.items()
    ]
    lines = [
        f'<way id="{way}">' + "".join(f'<nd ref="{node}"/>' for node in refs) + f"{tagged(tags)}</way>"
        for way, (refs, tags) in ways.items()
    ]
    groups = [
        f'<relation id="{number}">{"".join(map(member, members.split(", ")))}{tagged(tags)}</relation>'
        for number, (members, tags) in enumerate(relations, 1)
    ]
    return f'<osm version="0.6">{"".join((lines + points if ways_first else points + lines) + groups)}</osm>'

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hierembed.places import mesh
from hierembed.places.tree import ROOT, Tree, paths_to
from hierembed.places.vocabulary import UNKNOWN, Vocabulary

cells = st.lists(st.tuples(st.integers(-100, 100), st.integers(-100, 100)), min_size=1, max_size=60).map(np.array)


@given(cells)
def test_each_regions_places_are_contiguous(visited):
    vocabulary = Vocabulary.of(visited)
    for level in vocabulary.levels:
        assert len(level.cells) == len(np.unique(mesh.coarsen(visited, level.size_m), axis=0))
    assert (vocabulary.cells[vocabulary.find(visited)] == visited).all()
    assert (Vocabulary.of(visited[::-1]).cells == vocabulary.cells).all()
    assert vocabulary.find(np.array([[500, 500]]))[0] == UNKNOWN


@given(cells)
def test_paths_run_from_parent_to_child(visited):
    vocabulary = Vocabulary.of(visited)
    tree, paths = Tree.of(vocabulary, np.ones(len(vocabulary), int)), paths_to(vocabulary.cells, vocabulary)
    parents = np.column_stack([np.full(len(paths), ROOT), paths[:, :-1]])
    assert ((tree.children[parents] <= paths) & (paths < tree.children[parents + 1])).all()
    assert [(paths == node).sum() for node in tree.sole] == [1] * len(paths)

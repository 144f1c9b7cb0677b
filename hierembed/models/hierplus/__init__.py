"""`hierplus`: a shortlist of likely places, a softmax over the tree of regions, and the place encoder."""

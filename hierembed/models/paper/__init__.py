"""The paper's model: one table of embeddings, tied to an exact softmax over all places."""

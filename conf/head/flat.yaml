# The paper's exact softmax over all places, with slices that are averaged by region.
_target_: hierembed.models.paper.head.PaperHead

# A tied softmax in plain PyTorch, with no regions: the one to subclass.
_target_: hierembed.models.head.SoftmaxHead

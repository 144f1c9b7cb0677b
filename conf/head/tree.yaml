# The shortlist and tree of hierplus. It reads settings that method=hierplus gives.
_target_: hierembed.models.hierplus.head.ShortlistTreeHead

_target_: hierembed.models.encoders.GRU
hidden: ${method.hidden}

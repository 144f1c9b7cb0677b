_target_: hierembed.models.encoders.Transformer
hidden: ${method.hidden}
layers: 2
heads: 4

_target_: hierembed.models.encoders.LSTM
hidden: ${method.hidden}

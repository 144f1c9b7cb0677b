_target_: torch.optim.AdamW
lr: ${method.learning_rate}
weight_decay: 0.01
fused: true
